#include "client/cli/output.h"

#include <poll.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <csignal>
#include <string>
#include <utility>

#include "client/cli/descriptor.h"
#include "client/cli/variable.h"

namespace warpstring::cli {
namespace {

constexpr int kUsualColumns = 80;

// Leaves the cause of a failure in errno.
bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd wait = {fd, POLLOUT, 0};
      poll(&wait, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

absl::Status Output::WriteTo(const std::string& path) {
  if (path.ends_with(".xz") || path.ends_with(".bz2")) {
    return absl::InvalidArgumentError("--output " + path + ": only .gz and .zst are compressed");
  }
  absl::StatusOr<std::unique_ptr<OutputFile>> file = OutputFile::Create(path);
  if (!file.ok()) return file.status();
  file_ = *std::move(file);
  result_fd_ = file_->fd();
  compressor_ = Compressor::ForName(path);
  return absl::OkStatus();
}

void Output::ShowProgress() {
  if (isatty(error_fd_) == 0 || Variable("TERM") == "dumb") return;
  progress_.emplace(Progress::Clock::now());
  results_are_on_screen_ = isatty(result_fd_) != 0;
  std::signal(SIGPIPE, SIG_IGN);  // So that the line is erased after a closed pipe too.
}

void Output::Write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (results_are_on_screen_) {
    EraseProgress();
    line_is_open_ = !bytes.ends_with('\n');
  }
  Put(bytes, /*is_last=*/false);
}

void Output::Commit() {
  Put({}, /*is_last=*/true);
  if (status_.ok() && file_ != nullptr) status_ = file_->Commit();
}

void Output::Put(std::string_view bytes, bool is_last) {
  if (status_.ok() && compressor_ != nullptr) {
    compressed_.clear();
    status_ = compressor_->Compress(bytes, is_last, compressed_);
    bytes = compressed_;
  }
  if (!status_.ok() || WriteAll(result_fd_, bytes)) return;
  pipe_closed_ = errno == EPIPE;
  status_ = SystemError("write error");
}

void Output::ReportError(const absl::Status& error) const {
  EraseProgress();
  WriteAll(error_fd_, "warpstring: " + std::string(error.message()) + "\n");
}

void Output::Warn(const std::string& message) const {
  EraseProgress();
  WriteAll(error_fd_, "warpstring: warning: " + message + "\n");
}

void Output::Advance(std::string_view file, FilePosition position) {
  if (!progress_.has_value() || line_is_open_) return;
  // A job in the background would draw over the shell's prompt.
  if (const pid_t group = tcgetpgrp(error_fd_); group > 0 && group != getpgrp()) return;
  winsize screen = {};
  ioctl(error_fd_, TIOCGWINSZ, &screen);
  const int columns = screen.ws_col > 0 ? screen.ws_col : kUsualColumns;
  WriteAll(error_fd_, progress_->Advance(file, position, Progress::Clock::now(), columns));
}

void Output::BeginFile() {
  if (progress_.has_value()) progress_->BeginFile();
}

void Output::EraseProgress() const {
  if (progress_.has_value()) WriteAll(error_fd_, progress_->Erase());
}

}  // namespace warpstring::cli
