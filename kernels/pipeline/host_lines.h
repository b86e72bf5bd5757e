#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "absl/types/span.h"

namespace warpstring {

// Where a line lies in a text, without its LF or CRLF.
struct Line {
  int32_t begin;
  int32_t size;
};

// Splits a text into lines on the CPU, a block at a time, so that they are still in the first cache
// when they are used. Even if the text is being rewritten, they lie within it and do not overlap.
class LineFinder {
 public:
  static constexpr int32_t kBlockBytes = 4096;
  static constexpr int32_t kMaxLines = kBlockBytes + 1;

  explicit LineFinder(std::string_view text) : text_(text) {}

  bool done() const { return scanned_ == std::ssize(text_); }

  // The lines that end in the next block, which may be none. Valid until the next call.
  absl::Span<const Line> Next();

 private:
  std::string_view text_;
  int32_t scanned_ = 0;
  int32_t line_begin_ = 0;
  std::array<Line, kMaxLines> lines_;
};

}  // namespace warpstring
