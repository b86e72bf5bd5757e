#include "server/files/read_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "server/files/descriptor.h"

namespace warpstring {

absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t max_bytes) {
  const auto fail = [&path](const std::string& cause) {
    return absl::FailedPreconditionError(absl::StrCat("cannot read ", path, ": ", cause));
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.get() < 0) return fail(std::generic_category().message(errno));
  if (struct stat info{}; fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode)) {
    return fail("it is not a regular file");
  }
  std::string content;
  std::array<char, 1 << 16> block{};
  while (const ssize_t size = read(file.get(), block.data(), block.size())) {
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return fail(std::generic_category().message(errno));
    content.append(block.data(), size);
    if (std::ssize(content) > max_bytes) {
      return fail(absl::StrCat("it is larger than ", max_bytes, " bytes"));
    }
  }
  return content;
}

}  // namespace warpstring
