#include "client/cli/output.h"

#include <poll.h>

#include <cerrno>
#include <string>

#include "client/cli/descriptor.h"

namespace warpstring::cli {
namespace {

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

void Output::Write(std::string_view bytes) {
  if (!status_.ok() || WriteAll(result_fd_, bytes)) return;
  pipe_closed_ = errno == EPIPE;
  status_ = SystemError("write error");
}

void Output::ReportError(const absl::Status& error) const {
  WriteAll(error_fd_, "warpstring: " + std::string(error.message()) + "\n");
}

void Output::Warn(const std::string& message) const {
  WriteAll(error_fd_, "warpstring: warning: " + message + "\n");
}

}  // namespace warpstring::cli
