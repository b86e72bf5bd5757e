#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/cli/formats/decoder.h"

namespace warpstring::cli {

// Finds gzip and zstd, with any number of members.
Sniff SniffCompression(std::string_view start);

class Compressor {
 public:
  // For a name that ends in .gz or .zst, and otherwise null.
  static std::unique_ptr<Compressor> ForName(std::string_view name);

  Compressor() = default;
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  virtual ~Compressor() = default;

  // Appends to `out` whatever is ready. `is_last` ends the stream.
  virtual absl::Status Compress(std::string_view bytes, bool is_last, std::string& out) = 0;
};

// `name` without a suffix that ForName knows.
std::string_view WithoutCompressionSuffix(std::string_view name);

}  // namespace warpstring::cli
