#pragma once

#include <unistd.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/cli/formats/compression.h"
#include "client/cli/output_file.h"
#include "client/cli/progress.h"

namespace warpstring::cli {

// Where results, error messages and progress go. Only compression buffers anything, so write large
// pieces. Not thread-safe.
class Output {
 public:
  explicit Output(int result_fd = STDOUT_FILENO, int error_fd = STDERR_FILENO)
      : result_fd_(result_fd), error_fd_(error_fd) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() { EraseProgress(); }

  // Results go to a file that appears at Commit, compressed if its name says so.
  absl::Status WriteTo(const std::string& path);
  // Does nothing unless errors go to a terminal.
  void ShowProgress();

  // Does nothing once a write has failed.
  void Write(std::string_view bytes);
  // The results are complete. A failure is left in status().
  void Commit();

  void ReportError(const absl::Status& error) const;
  void Warn(const std::string& message) const;

  void BeginFile();
  // The input has been dealt with up to here.
  void Advance(std::string_view file, FilePosition position);

  // The first failure of Write.
  const absl::Status& status() const { return status_; }
  // Whether that failure was a pipe without a reader, which deserves no message.
  bool pipe_closed() const { return pipe_closed_; }
  int result_fd() const { return result_fd_; }

 private:
  void Put(std::string_view bytes, bool is_last);
  void EraseProgress() const;

  int result_fd_;
  int error_fd_;
  absl::Status status_;
  bool pipe_closed_ = false;

  std::unique_ptr<OutputFile> file_;
  std::unique_ptr<Compressor> compressor_;
  std::string compressed_;

  mutable std::optional<Progress> progress_;
  bool results_are_on_screen_ = false;
  bool line_is_open_ = false;  // On the screen, where progress would erase it.
};

}  // namespace warpstring::cli
