#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "absl/status/status.h"

namespace warpstring::cli {

// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_;
};

// FAILED_PRECONDITION, with the text of the current errno.
inline absl::Status SystemError(const std::string& subject) {
  const int error = errno;
  return absl::FailedPreconditionError(subject + ": " + std::generic_category().message(error));
}

}  // namespace warpstring::cli
