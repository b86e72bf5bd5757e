#include "server/shm/socket_file.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/net/address.h"

namespace warpstring {
namespace {

mode_t ModeOf(ShmAccess access) {
  if (access == ShmAccess::kAll) return 0666;
  return access == ShmAccess::kGroup ? 0660 : 0600;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SocketFile>> SocketFile::Listen(const std::string& path,
                                                               ShmAccess access) {
  const absl::StatusOr<Address> address = Address::Parse("unix:" + path);
  if (!address.ok()) return address.status();
  WS_RETURN_IF_ERROR(CheckCanListen(*address));
  unlink(path.c_str());

  const auto failure = [&] {
    const std::string cause = std::generic_category().message(errno);
    return absl::UnavailableError(absl::StrCat("cannot listen on unix:", path, ": ", cause));
  };
  std::unique_ptr<SocketFile> file(new SocketFile());
  file->socket_ = Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  address->unix_path.copy(name.sun_path, sizeof(name.sun_path) - 1);
  struct stat status = {};
  if (file->descriptor() < 0 ||
      bind(file->descriptor(), reinterpret_cast<const sockaddr*>(&name), sizeof(name)) != 0 ||
      lstat(path.c_str(), &status) != 0) {
    return failure();
  }
  file->path_ = path;
  file->inode_ = status.st_ino;
  // Nobody can connect before listen, so the umask's mode is never in force.
  if (chmod(path.c_str(), ModeOf(access)) != 0 || listen(file->descriptor(), SOMAXCONN) != 0) {
    return failure();
  }
  return file;
}

SocketFile::~SocketFile() {
  // Somebody may have removed ours, and given the name to another server.
  struct stat status = {};
  if (lstat(path_.c_str(), &status) == 0 && status.st_ino == inode_) unlink(path_.c_str());
}

}  // namespace warpstring
