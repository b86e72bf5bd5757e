#include "warpstring/shared_region.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/lib/call_limit.h"

namespace warpstring::client {
namespace {

constexpr size_t kIdBytes = 16;
constexpr absl::Duration kDefaultTimeout = absl::Seconds(10);
// How soon a wait notices a stop request or its deadline.
constexpr int kWaitMillis = 10;

std::string LastError() { return std::generic_category().message(errno); }

absl::Status CheckLimit(const CallLimit& limit, const std::string& path) {
  if (limit.stop.stop_requested()) return absl::CancelledError("the call was cancelled");
  if (absl::Now() < limit.deadline) return absl::OkStatus();
  return absl::DeadlineExceededError(path + " did not take the region in time");
}

absl::Status Refused(const std::string& path) {
  return absl::UnavailableError(path + " refused the region: the server's log says why");
}

absl::Status Connect(int connection, const std::string& path, const CallLimit& limit) {
  sockaddr_un address = {};
  address.sun_family = AF_UNIX;
  if (path.empty() || path.size() >= sizeof(address.sun_path) ||
      path.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("a socket's path must have 1 to ", sizeof(address.sun_path) - 1, " bytes"));
  }
  path.copy(address.sun_path, path.size());
  while (connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    // EAGAIN is a full backlog.
    if (errno != EAGAIN && errno != EINTR) {
      const std::string cause = LastError();
      return absl::UnavailableError("cannot connect to " + path + ": " + cause);
    }
    if (absl::Status status = CheckLimit(limit, path); !status.ok()) return status;
    absl::SleepFor(absl::Milliseconds(kWaitMillis));
  }
  return absl::OkStatus();
}

bool SendFile(int connection, int file) {
  char version = 1;
  iovec content = {.iov_base = &version, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr message = {};
  message.msg_iov = &content;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  auto* header = reinterpret_cast<cmsghdr*>(control.data());
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof(int));
  std::memcpy(CMSG_DATA(header), &file, sizeof(int));
  return sendmsg(connection, &message, MSG_NOSIGNAL) == 1;
}

absl::StatusOr<std::string> ReceiveId(int connection, const std::string& path,
                                      const CallLimit& limit) {
  std::string id(kIdBytes, '\0');
  for (size_t have = 0; have < kIdBytes;) {
    const ssize_t got = recv(connection, id.data() + have, kIdBytes - have, 0);
    if (got > 0) {
      have += got;
      continue;
    }
    if (got == 0 || (errno != EAGAIN && errno != EINTR)) return Refused(path);
    if (absl::Status status = CheckLimit(limit, path); !status.ok()) return status;
    pollfd readable = {.fd = connection, .events = POLLIN, .revents = 0};
    poll(&readable, 1, kWaitMillis);
  }
  return id;
}

}  // namespace

struct SharedRegion::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (!memory.empty()) munmap(memory.data(), memory.size());
    if (file >= 0) close(file);
    if (connection >= 0) close(connection);
  }

  int file = -1;
  int connection = -1;
  absl::Span<char> memory;
  std::string id;
};

absl::StatusOr<SharedRegion> SharedRegion::Attach(const std::string& socket_path, int64_t bytes,
                                                  const CallOptions& options) {
  if (bytes <= 0) return absl::InvalidArgumentError("a region must have at least one byte");
  const CallLimit limit = {absl::Now() + options.timeout.value_or(kDefaultTimeout), options.stop};
  const auto failure = [bytes] {
    const std::string cause = LastError();
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot make a region of ", bytes, " bytes: ", cause));
  };
  auto state = std::make_unique<State>();
  state->connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (state->connection < 0) return failure();
  state->file = memfd_create("warpstring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (state->file < 0 || ftruncate(state->file, bytes) != 0 ||
      fcntl(state->file, F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
    return failure();
  }
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, state->file, 0);
  if (memory == MAP_FAILED) return failure();
  state->memory = absl::Span<char>(static_cast<char*>(memory), bytes);

  if (absl::Status status = Connect(state->connection, socket_path, limit); !status.ok()) {
    return status;
  }
  if (!SendFile(state->connection, state->file)) return Refused(socket_path);
  close(std::exchange(state->file, -1));
  absl::StatusOr<std::string> id = ReceiveId(state->connection, socket_path, limit);
  if (!id.ok()) return id.status();
  state->id = *std::move(id);
  return SharedRegion(std::move(state));
}

SharedRegion::SharedRegion(std::unique_ptr<State> state) : state_(std::move(state)) {}
SharedRegion::SharedRegion(SharedRegion&& other) noexcept = default;
SharedRegion& SharedRegion::operator=(SharedRegion&& other) noexcept = default;
SharedRegion::~SharedRegion() = default;

absl::Span<char> SharedRegion::bytes() const { return state_->memory; }

v1::SharedSpan SharedRegion::Span(int64_t offset, int64_t size) const {
  v1::SharedSpan span;
  span.set_region(state_->id);
  span.set_offset(offset);
  span.set_size(size);
  return span;
}

absl::StatusOr<absl::Span<const char>> SharedRegion::View(const v1::SharedSpan& span) const {
  const auto size = static_cast<int64_t>(state_->memory.size());
  if (span.region() != state_->id || span.offset() < 0 || span.size() < 0 ||
      span.size() > size - span.offset()) {
    return absl::OutOfRangeError("the span does not lie in this region");
  }
  return absl::Span<const char>(state_->memory.data() + span.offset(), span.size());
}

// The server sends nothing after the id, so any event is the end of the connection.
bool SharedRegion::IsAttached() const {
  pollfd closed = {.fd = state_->connection, .events = POLLIN, .revents = 0};
  return poll(&closed, 1, 0) <= 0;
}

}  // namespace warpstring::client
