#include "server/shm/greeting.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace warpstring {
namespace {

constexpr char kProtocolVersion = 1;

std::vector<Descriptor> TakeFiles(msghdr& message) {
  std::vector<Descriptor> files;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int file = -1;
      std::memcpy(&file, CMSG_DATA(part) + at, sizeof(file));
      files.emplace_back(file);
    }
  }
  return files;
}

}  // namespace

std::optional<Greeting> ReceiveGreeting(int connection) {
  // Room for one more of each shows that there are too many. The kernel closes what does not fit.
  std::array<char, 2> bytes{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
  iovec buffer = {.iov_base = bytes.data(), .iov_len = bytes.size()};
  msghdr message = {};
  message.msg_iov = &buffer;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const ssize_t size = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) return std::nullopt;

  Greeting greeting = {.files = TakeFiles(message)};
  if (size == 0) return std::nullopt;
  if (size != 1 || bytes[0] != kProtocolVersion) {
    greeting.status = absl::InvalidArgumentError("the message is not the single byte 1");
  } else if (greeting.files.size() > 1) {
    greeting.status = absl::InvalidArgumentError("the message has several descriptors");
  } else if ((message.msg_flags & MSG_CTRUNC) != 0) {
    greeting.status = absl::UnavailableError("the server could not take another descriptor");
  } else if (greeting.files.empty()) {
    greeting.status = absl::InvalidArgumentError("the message has no descriptor");
  }
  return greeting;
}

}  // namespace warpstring
