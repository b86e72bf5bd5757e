#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace warpstring::cli::bench {

// Every request's answer is learnt before the clock starts, and this bounds how long that takes.
inline constexpr size_t kMaxPieces = 200'000;

// The rows of one request.
struct Piece {
  size_t end() const { return offset + size; }

  size_t offset = 0;
  size_t size = 0;
  int64_t first_row = 0;  // Counted from 0.
};

// Whole lines, or rows of `row_bytes` unless that is 0, up to `request_bytes` at a time but at
// least one. It leaves out a last row that is short, and whatever follows kMaxPieces pieces.
std::vector<Piece> Cut(std::string_view text, size_t request_bytes, size_t row_bytes);

// A file in memory, cut into requests. There is at least one.
struct Corpus {
  // "-" is standard input.
  static absl::StatusOr<Corpus> Read(const std::string& path, size_t request_bytes,
                                     size_t row_bytes);

  std::string name;
  std::string text;
  std::vector<Piece> pieces;
};

}  // namespace warpstring::cli::bench
