#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"

namespace warpstring::cli::sketch {

struct Parameters {
  std::vector<int32_t> ksizes;  // At least one.
  int64_t scaled = 0;
  uint32_t seed = 0;
  bool abundance = false;
};

// What a signature is of.
struct Label {
  std::string filename;
  std::optional<std::string> name;
};

struct Signature {
  // Appends it as one object of sourmash's JSON format.
  absl::Status AppendJson(const Parameters& parameters, std::string& out) const;

  Label label;
  // For each size of k-mer, how often each kept hash occurs.
  std::vector<absl::flat_hash_map<uint64_t, int64_t>> counts;
};

}  // namespace warpstring::cli::sketch
