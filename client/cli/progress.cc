#include "client/cli/progress.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"

namespace warpstring::cli {
namespace {

constexpr std::chrono::seconds kProgressDelay(1);
constexpr std::chrono::milliseconds kRedrawPause(200);
// Less than this is someone typing, or a log being followed.
constexpr int64_t kLeastPipeBytes = 1'000'000;
constexpr std::string_view kEraseLine = "\r\x1B[K";

std::string SizeText(double bytes) {
  if (bytes >= 1e9) return absl::StrFormat("%.1f GB", bytes / 1e9);
  return bytes >= 1e6 ? absl::StrFormat("%.1f MB", bytes / 1e6)
                      : absl::StrFormat("%.1f kB", bytes / 1e3);
}

}  // namespace

std::string Progress::Advance(std::string_view file, FilePosition position, Clock::time_point now,
                              int columns) {
  file_bytes_ = position.done;
  const int64_t bytes = earlier_bytes_ + file_bytes_;
  if (now - start_ < kProgressDelay || now - drawn_ < kRedrawPause ||
      (position.size == 0 && bytes < kLeastPipeBytes)) {
    return {};
  }
  drawn_ = now;
  is_shown_ = true;
  const auto total = static_cast<double>(bytes);
  const double rate = total / std::chrono::duration<double>(now - start_).count();
  std::string line = absl::StrFormat("%s read, %s/s, ", SizeText(total), SizeText(rate));
  if (position.size > 0 && position.done > 0) {
    const int64_t done = std::min(position.done, position.size);
    const auto left = static_cast<int64_t>(static_cast<double>(position.size - done) / rate);
    absl::StrAppendFormat(&line, "%d%% (%d:%02d left) of ", 100 * done / position.size, left / 60,
                          left % 60);
  }
  for (const char byte : file) line += static_cast<uint8_t>(byte) < ' ' ? '?' : byte;
  // A line that wrapped could not be erased. No character is wider than its bytes.
  size_t size = std::min<size_t>(line.size(), std::max(columns, 1) - 1);
  while (size > 0 && (line[size] & 0xC0) == 0x80) --size;
  // From the line's start, another program's output covers it rather than follows it.
  return std::string(kEraseLine) + line.substr(0, size) + "\r";
}

void Progress::BeginFile() { earlier_bytes_ += std::exchange(file_bytes_, 0); }

std::string_view Progress::Erase() { return std::exchange(is_shown_, false) ? kEraseLine : ""; }

}  // namespace warpstring::cli
