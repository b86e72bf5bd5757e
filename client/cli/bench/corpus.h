#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/formats/options.h"

namespace warpstring::cli::bench {

// Every request's answer is learnt before the clock starts, and this bounds how long that takes.
inline constexpr size_t kMaxPieces = 200'000;

// The rows of one request.
struct Piece {
  size_t end() const { return offset + size; }

  size_t offset = 0;
  size_t size = 0;
  int64_t first_row = 0;  // Counted from 0.
  int64_t fields = 0;     // How many of the corpus's it has.
};

// Whole lines, or rows of `row_bytes` unless that is 0, up to `request_bytes` at a time but at
// least one. It leaves out a last row that is short, and whatever follows kMaxPieces pieces.
std::vector<Piece> Cut(std::string_view text, size_t request_bytes, size_t row_bytes);

// A file in memory, or one field of each of its records, cut into requests. There is at least one.
struct Corpus {
  struct Field {
    size_t end;  // In `text`.
    int64_t line;
  };

  // "-" is standard input.
  static absl::StatusOr<Corpus> Read(const std::string& path, size_t request_bytes,
                                     size_t row_bytes, const InputOptions& options);

  int64_t LineOf(int64_t row) const {
    return row < std::ssize(fields) ? fields[row].line : row + 1;
  }
  // For a piece that has fields, as Packed takes them.
  std::string OffsetsOf(const Piece& piece) const;

  std::string name;
  std::string text;
  std::vector<Field> fields;  // None unless the file has records.
  std::vector<Piece> pieces;
};

}  // namespace warpstring::cli::bench
