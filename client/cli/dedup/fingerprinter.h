#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include "absl/status/status.h"
#include "client/cli/chunk.h"
#include "client/cli/dedup/fingerprint.h"
#include "warpstring/client.h"

namespace warpstring::cli::dedup {

// Makes fingerprints on a server. Thread-safe.
class Fingerprinter {
 public:
  // `request` gives the steps, the shingles and the seed. The bands are as long as they can be
  // while 99% of the pairs at `threshold` share one.
  Fingerprinter(Client client, v1::MinHashRequest request, double threshold);

  // Appends the bytes of a Fingerprint for each row, or nothing if it fails.
  absl::Status Append(const Chunk& chunk, const std::stop_token& stop, std::string& out) const;

 private:
  absl::Status AppendPart(const Chunk& chunk, const std::stop_token& stop, std::string& out) const;
  Fingerprint Condense(const uint32_t* signature, uint32_t salt) const;

  Client client_;
  v1::MinHashRequest request_;
  v1::MinHashRequest salt_request_;
  int band_size_;
};

}  // namespace warpstring::cli::dedup
