#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "client/cli/formats/input.h"

namespace warpstring::cli {

// Words one line of a terminal that says how far the work has got. It writes nothing itself.
class Progress {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Progress(Clock::time_point start) : start_(start) {}

  // What to write to redraw the line, if that is due.
  std::string Advance(std::string_view file, FilePosition position, Clock::time_point now,
                      int columns);
  // The next position is in another file.
  void BeginFile();
  // What to write before anything else goes to the terminal.
  std::string_view Erase();

 private:
  Clock::time_point start_;
  Clock::time_point drawn_;
  int64_t earlier_bytes_ = 0;
  int64_t file_bytes_ = 0;
  bool is_shown_ = false;
};

}  // namespace warpstring::cli
