#include "client/lib/slot_pool.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "client/lib/server_errors.h"
#include "client/lib/targets.h"
#include "warpstring/v1/hash.pb.h"
#include "warpstring/v1/server_info.pb.h"

namespace warpstring::client {
namespace {

// Leaves three quarters of a slot for the result.
constexpr int64_t kPiecesPerSlot = 4;
constexpr int64_t kLeastSlotBytes = 4096;
// Offsets within a slot are int32 values.
constexpr int64_t kMostSlotBytes = int64_t{1} << 30;
constexpr absl::Duration kFirstPause = absl::Seconds(1);
constexpr absl::Duration kLongestPause = absl::Minutes(1);
constexpr absl::Duration kAttachTimeout = absl::Seconds(2);

absl::Status FindObstacle(const ClientOptions& options) {
  if (!options.shared_memory.enabled) return absl::FailedPreconditionError("it is turned off");
  if (options.shared_memory.max_bytes < kLeastSlotBytes) {
    return absl::FailedPreconditionError("shared_memory.max_bytes is under 4 KiB");
  }
  if (!options.shared_memory.socket.empty()) return absl::OkStatus();
  const absl::StatusOr<std::vector<std::string>> targets = ParseTargets(options.address);
  if (!targets.ok()) return targets.status();
  if (targets->size() > 1) {
    return absl::FailedPreconditionError(
        "the address names several servers, and a region lives on only one");
  }
  if (IsLoopback(targets->front()) || IsUnix(targets->front())) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the address is neither loopback nor a Unix socket; if the server is on this machine, give "
      "its --shm-socket");
}

int64_t SlotBytes(const ClientOptions& options) {
  return std::clamp(
      std::min(kPiecesPerSlot * options.split.piece_bytes, options.shared_memory.max_bytes),
      kLeastSlotBytes, kMostSlotBytes);
}

}  // namespace

SlotPool::Slot::~Slot() {
  const std::scoped_lock lock(pool_.mutex_);
  if (spoilt_ || pool_.socket_.empty()) {
    --pool_.slots_;
  } else {
    pool_.free_.push_back(std::move(region_));
  }
}

// After a restart, attaching again at once will do. While the region's server lives, though, calls
// are reaching another one, and would keep doing so.
void SlotPool::Slot::NoteUnknown() {
  spoilt_ = true;
  const bool has_other_replica = region_.IsAttached();
  const std::scoped_lock lock(pool_.mutex_);
  pool_.Forget();
  if (has_other_replica) pool_.Pause();
}

SlotPool::SlotPool(const ClientOptions& options, const Transport& transport)
    : options_(options.shared_memory),
      transport_(transport),
      obstacle_(FindObstacle(options)),
      slot_bytes_(SlotBytes(options)),
      max_slots_(options_.max_bytes / slot_bytes_) {}

bool SlotPool::Prepare(int64_t input_bytes, const CallLimit& limit) {
  if (!obstacle_.ok() || input_bytes < options_.min_input_bytes) return false;
  const int64_t so_far = input_bytes_ += input_bytes;
  if (so_far < options_.attach_after_bytes) return false;
  // Otherwise all pieces but the first would use gRPC while that one looks for the socket.
  Take(limit);
  return true;
}

std::unique_ptr<SlotPool::Slot> SlotPool::Take(const CallLimit& limit) {
  std::unique_lock lock(mutex_);
  if (!free_.empty() && !free_.back().IsAttached()) Forget();
  if (socket_.empty()) {
    if (finding_ || absl::Now() < paused_until_) return nullptr;
    finding_ = true;
    lock.unlock();
    const bool found = Find(limit).ok();
    lock.lock();
    finding_ = false;
    if (!found && !limit.stop.stop_requested()) Pause();
    if (socket_.empty()) return nullptr;
  }
  if (!free_.empty()) {
    auto slot = std::make_unique<Slot>(*this, std::move(free_.back()));
    free_.pop_back();
    return slot;
  }
  if (slots_ >= max_slots_ || absl::Now() < paused_until_) return nullptr;
  ++slots_;
  const std::string socket = socket_;
  lock.unlock();
  absl::StatusOr<SharedRegion> region = Attach(socket, limit);
  if (region.ok()) return std::make_unique<Slot>(*this, *std::move(region));
  lock.lock();
  // With slots left, this is the server's quota. With none, the socket may have moved.
  if (--slots_ == 0) Forget();
  if (!limit.stop.stop_requested()) Pause();
  return nullptr;
}

absl::StatusOr<std::string> SlotPool::Find(const CallLimit& limit) {
  if (!obstacle_.ok()) return obstacle_;
  {
    const std::scoped_lock lock(mutex_);
    if (!free_.empty() && free_.back().IsAttached()) return socket_;
  }
  absl::StatusOr<std::string> socket = AskForSocket(limit);
  if (!socket.ok()) return socket;
  absl::StatusOr<SharedRegion> region = Attach(*socket, limit);
  if (!region.ok()) return region.status();
  if (absl::Status status = Probe(*region, *socket, limit); !status.ok()) return status;
  const std::scoped_lock lock(mutex_);
  socket_ = *socket;
  input_bytes_ += options_.attach_after_bytes;  // The price is paid.
  if (slots_ < max_slots_) {
    ++slots_;
    free_.push_back(*std::move(region));
  }
  return socket;
}

absl::StatusOr<std::string> SlotPool::AskForSocket(const CallLimit& limit) const {
  if (!options_.socket.empty()) return options_.socket;
  const std::string method = MethodPath("GetServerInfo");
  v1::GetServerInfoResponse info;
  if (absl::Status status = transport_.Call({.method = method}, limit, info); !status.ok()) {
    return status;
  }
  if (info.shm_socket().empty()) {
    return absl::FailedPreconditionError("the server was started without --shm-socket");
  }
  return info.shm_socket();
}

// A socket that never answers must leave the call time to use gRPC.
absl::StatusOr<SharedRegion> SlotPool::Attach(const std::string& socket,
                                              const CallLimit& limit) const {
  const absl::Duration timeout = std::min(kAttachTimeout, (limit.deadline - absl::Now()) / 2);
  return SharedRegion::Attach(socket, slot_bytes_, {.timeout = timeout, .stop = limit.stop});
}

// A loopback address may lead into a container or a tunnel, where the same path is another socket.
// No rows go into a region before the server has shown that it holds it.
absl::Status SlotPool::Probe(const SharedRegion& region, const std::string& socket,
                             const CallLimit& limit) const {
  const std::string method = MethodPath("Hash");
  v1::HashRequest request;
  v1::Packed& no_rows = *request.mutable_input()->mutable_packed();
  *no_rows.mutable_shared_data() = region.Span(0, 0);
  no_rows.set_lines(true);
  v1::HashResponse response;
  absl::Status status = transport_.Call({.method = method, .parts = {&request}}, limit, response);
  if (!HasReason(status, "UNKNOWN_REGION")) return status;
  return absl::FailedPreconditionError(socket + " belongs to another server");
}

void SlotPool::Pause() {
  const absl::Time now = absl::Now();
  // Pieces that fail together count once.
  if (now < paused_until_) return;
  const bool has_recovered = now - paused_until_ > kLongestPause;
  pause_ = has_recovered ? kFirstPause : std::min(2 * pause_, kLongestPause);
  paused_until_ = now + pause_;
}

void SlotPool::Forget() {
  socket_.clear();
  slots_ -= std::ssize(free_);
  free_.clear();
}

}  // namespace warpstring::client
