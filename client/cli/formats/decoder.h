#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace warpstring::cli {

// Turns one stream of bytes into another, however both are cut. Errors are DATA_LOSS.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // Moves `in` past what it has used, and `out` past what it has filled, even on an error. It moves
  // neither if it needs more input.
  virtual absl::Status Decode(std::string_view& in, std::span<char>& out) = 0;
  // Whether the input may end here, with `unused` left over.
  virtual absl::Status CheckEnd(std::string_view unused) const = 0;
};

// What the first bytes of a stream say. With nothing set, they are to be read as they are.
struct Sniff {
  bool needs_more = false;  // Counts only if there is more.
  std::unique_ptr<Decoder> decoder;
  std::string refusal;  // For a known kind that has no decoder.
};

}  // namespace warpstring::cli
