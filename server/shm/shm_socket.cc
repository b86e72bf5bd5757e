#include "server/shm/shm_socket.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/log/log.h"
#include "server/shm/greeting.h"

namespace warpstring {
namespace {

// Refusals are logged at one a second, after a first burst.
constexpr std::chrono::seconds kLogInterval{1};
constexpr int kLogBurst = 20;

// Without a descriptor to accept with, the listener stays readable.
constexpr std::chrono::milliseconds kAcceptPause{100};

}  // namespace

absl::StatusOr<std::unique_ptr<ShmSocket>> ShmSocket::Start(RegionTable& regions,
                                                            std::chrono::milliseconds patience) {
  Descriptor wake_up(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (wake_up.get() < 0) return absl::UnavailableError(std::generic_category().message(errno));
  auto listener = SocketFile::Listen(regions.options().socket, regions.options().access);
  if (!listener.ok()) return listener.status();
  return std::unique_ptr<ShmSocket>(
      new ShmSocket(regions, patience, *std::move(listener), std::move(wake_up)));
}

ShmSocket::ShmSocket(RegionTable& regions, std::chrono::milliseconds patience,
                     std::unique_ptr<SocketFile> listener, Descriptor wake_up)
    : regions_(regions),
      patience_(patience),
      wake_up_(std::move(wake_up)),
      listener_(std::move(listener)),
      thread_([this] { Run(); }) {}

ShmSocket::~ShmSocket() {
  stopping_ = true;
  StopListening();
  thread_.join();
}

void ShmSocket::StopListening() {
  listening_ = false;
  Wake();
}

void ShmSocket::Wake() const { eventfd_write(wake_up_.get(), 1); }

void ShmSocket::Run() {
  while (!stopping_ || Count(State::kAttaching) > 0) {
    if (!listening_) listener_.reset();
    ServeOnce();
    connections_.remove_if([](const Connection& each) { return each.state == State::kEnded; });
  }
  for (Connection& connection : connections_) End(connection);
}

void ShmSocket::ServeOnce() {
  const Clock::time_point start = Clock::now();
  const bool paused = start < accept_after_;
  const bool accepting = listener_ != nullptr && !paused && Count(State::kAttaching) < kMaxWaiting;
  Clock::time_point until = paused ? accept_after_ : start + std::chrono::hours(1);
  std::vector<pollfd> watched = {
      {.fd = wake_up_.get(), .events = POLLIN},
      {.fd = accepting ? listener_->descriptor() : -1, .events = POLLIN}};
  for (const Connection& connection : connections_) {
    const bool busy = connection.state == State::kAttaching;
    watched.push_back({.fd = busy ? -1 : connection.socket.get(), .events = POLLIN});
    if (connection.state == State::kSilent) until = std::min(until, connection.deadline);
  }
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::max(until, start) - start);
  if (poll(watched.data(), watched.size(), static_cast<int>(wait.count())) < 0) return;

  // The oldest go first, so a client that closes one region and attaches another finds room.
  const Clock::time_point now = Clock::now();
  auto result = watched.begin() + 2;
  for (Connection& connection : connections_) {
    if ((result++)->revents != 0) {
      OnReadable(connection);
    } else if (connection.state == State::kSilent && now >= connection.deadline) {
      Refuse(connection, absl::DeadlineExceededError("it sent nothing in time"));
    }
  }
  if (watched[0].revents != 0) ReplyToFinished();
  if (watched[1].revents != 0) Accept();
}

void ShmSocket::Accept() {
  Descriptor socket(
      accept4(listener_->descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (socket.get() < 0) {
    if (errno != EAGAIN && errno != ECONNABORTED) accept_after_ = Clock::now() + kAcceptPause;
    return;
  }
  ucred peer = {};
  socklen_t size = sizeof(peer);
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  if (Count(State::kSilent) >= kMaxWaiting) DropOneSilent();
  connections_.push_back({.socket = std::move(socket),
                          .client = {.user = peer.uid, .process = peer.pid},
                          .deadline = Clock::now() + patience_});
}

// Takes the oldest of the client that has the most, so that it cannot crowd out another.
void ShmSocket::DropOneSilent() {
  std::map<ShmClient, int> counts;
  for (const Connection& connection : connections_) {
    if (connection.state == State::kSilent) ++counts[connection.client];
  }
  Connection* chosen = nullptr;
  for (Connection& connection : connections_) {
    if (connection.state != State::kSilent) continue;
    if (chosen == nullptr || counts[connection.client] > counts[chosen->client]) {
      chosen = &connection;
    }
  }
  if (chosen != nullptr) {
    Refuse(*chosen, absl::UnavailableError("too many connections have sent nothing"));
  }
}

void ShmSocket::OnReadable(Connection& connection) {
  std::optional<Greeting> received;
  if (connection.state == State::kSilent) received = ReceiveGreeting(connection.socket.get());
  if (!received) {
    End(connection);
    return;
  }
  connection.state = State::kAttaching;
  // A bad greeting goes there too, as closing a client's file can take as long as mapping it.
  regions_.worker().Post([this, &connection, greeting = *std::move(received)]() mutable {
    if (stopping_) greeting.status.Update(absl::UnavailableError("the server is shutting down"));
    if (greeting.status.ok()) {
      connection.region = regions_.Attach(connection.client, greeting.files[0].get());
    } else {
      connection.region = greeting.status;
    }
    greeting.files.clear();
    // Once the lock is free, this object may be gone.
    const std::scoped_lock lock(mutex_);
    finished_.push_back(&connection);
    Wake();
  });
}

void ShmSocket::ReplyToFinished() {
  eventfd_t ignored = 0;
  eventfd_read(wake_up_.get(), &ignored);
  std::vector<Connection*> finished;
  {
    const std::scoped_lock lock(mutex_);
    finished.swap(finished_);
  }
  for (Connection* connection : finished) {
    if (!connection->region.ok()) {
      Refuse(*connection, connection->region.status());
      continue;
    }
    connection->state = State::kAttached;
    const std::string& id = *connection->region;
    if (send(connection->socket.get(), id.data(), id.size(), MSG_NOSIGNAL) != std::ssize(id)) {
      End(*connection);
    }
  }
}

void ShmSocket::Refuse(Connection& connection, const absl::Status& cause) {
  End(connection);
  const Clock::time_point now = Clock::now();
  if (log_clear_at_ >= now + kLogBurst * kLogInterval) {
    ++unlogged_;
    return;
  }
  log_clear_at_ = std::max(log_clear_at_, now) + kLogInterval;
  std::string line = absl::StrCat("refused shared memory from process ", connection.client.process,
                                  " of user ", connection.client.user, ": ", cause.message());
  if (unlogged_ > 0) absl::StrAppend(&line, " (after ", unlogged_, " refusals not logged)");
  unlogged_ = 0;
  LogWarning(line);
}

void ShmSocket::End(Connection& connection) {
  if (connection.state == State::kAttached) regions_.Detach(*connection.region);
  connection.state = State::kEnded;
}

int64_t ShmSocket::Count(State state) const {
  return std::ranges::count(connections_, state, &Connection::state);
}

}  // namespace warpstring
