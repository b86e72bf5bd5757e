#include "server/scheduler/queue_room.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/scheduler/scheduler.h"

namespace warpstring {
namespace {

constexpr absl::Duration kRoomKeptFor = absl::Seconds(10);  // Longer than a client's back-off.
// After this many, a client's next request is taken to be no smaller than they were.
constexpr int kTellingRefusals = 4;

}  // namespace

int64_t QueueRoom::Counted(int64_t request_bytes) const {
  return std::max(request_bytes, std::min(Scheduler::kMinRequestBytes, budget_.capacity()));
}

absl::StatusOr<Reservation> QueueRoom::Admit(int64_t request_bytes) {
  const int64_t limit = budget_.capacity();
  if (request_bytes > limit) {
    return LimitExceeded(absl::StrCat("the request has ", request_bytes,
                                      " bytes, over the limit of ", limit, " (--max-queue-bytes)"),
                         {.reason = "REQUEST_TOO_LARGE", .needed = request_bytes});
  }
  const int64_t bytes = Counted(request_bytes);
  if (!budget_.TryTake(bytes)) {
    return MakeError(
        absl::StatusCode::kUnavailable,
        absl::StrCat("the queue is full at ", limit, " bytes (--max-queue-bytes); retry later"),
        {.reason = "QUEUE_FULL"});
  }
  return Reservation(budget_, bytes);
}

absl::StatusOr<Admission> QueueRoom::Admit(Account* client, int64_t request_bytes) {
  const int64_t bytes = Counted(request_bytes);
  const bool judged = client != nullptr && bytes <= budget_.capacity();
  const int64_t held = judged ? client->queue.held() : 0;
  absl::StatusOr<Reservation> memory =
      SharePermits(held, bytes) ? Admit(request_bytes) : ShareIsFull();
  if (!memory.ok()) {
    if (judged && held == 0) KeepRoomFor(bytes);
    if (held > 0 && (client->refusals++ == 0 || bytes < client->least_refused_bytes)) {
      client->least_refused_bytes = bytes;
    }
    return memory.status();
  }
  if (!judged) return Admission{.memory = *std::move(memory)};
  if (client->refusals > 0 && (held == 0 || bytes < client->least_refused_bytes / 2)) {
    client->refusals = 0;
  }
  if (const int64_t kept = kept_bytes_; held == 0 && kept > 0 && bytes >= kept) kept_bytes_ = 0;
  return Admission{*std::move(memory), client->queue.Hold(bytes)};
}

absl::Status QueueRoom::CheckProspects(const Account& client) {
  const bool hopeless = client.refusals >= kTellingRefusals &&
                        !SharePermits(client.queue.held(), client.least_refused_bytes);
  return hopeless ? ShareIsFull() : absl::OkStatus();
}

bool QueueRoom::SharePermits(int64_t held, int64_t bytes) {
  if (held == 0) return true;
  if (kept_bytes_ > 0 && absl::ToUnixMicros(clock_.Now()) > kept_until_micros_) kept_bytes_ = 0;
  return WithinShare(held, budget_.capacity() - budget_.used() - kept_bytes_ - bytes);
}

absl::Status QueueRoom::ShareIsFull() const {
  return MakeError(absl::StatusCode::kUnavailable,
                   absl::StrCat("this client's share of the queue's ", budget_.capacity(),
                                " bytes is full (--max-queue-bytes); retry later"),
                   {.reason = "QUEUE_FULL"});
}

// Half of the queue stays open to the others, whatever is asked for.
void QueueRoom::KeepRoomFor(int64_t bytes) {
  bytes = std::min(bytes, budget_.capacity() / 2);
  if (bytes < kept_bytes_) return;
  kept_until_micros_ = absl::ToUnixMicros(clock_.Now() + kRoomKeptFor);
  kept_bytes_ = bytes;
}

}  // namespace warpstring
