#pragma once

#include <unistd.h>

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace warpstring::cli {

// Where results and error messages go. Nothing is buffered, so write large pieces. Not thread-safe.
class Output {
 public:
  explicit Output(int result_fd = STDOUT_FILENO, int error_fd = STDERR_FILENO)
      : result_fd_(result_fd), error_fd_(error_fd) {}

  // Does nothing once a write has failed.
  void Write(std::string_view bytes);
  void ReportError(const absl::Status& error) const;
  void Warn(const std::string& message) const;

  // The first failure of Write.
  const absl::Status& status() const { return status_; }
  // Whether that failure was a pipe without a reader, which deserves no message.
  bool pipe_closed() const { return pipe_closed_; }
  int result_fd() const { return result_fd_; }

 private:
  int result_fd_;
  int error_fd_;
  absl::Status status_;
  bool pipe_closed_ = false;
};

}  // namespace warpstring::cli
