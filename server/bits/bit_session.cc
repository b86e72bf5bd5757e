#include "server/bits/bit_session.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/bits/bit_edit.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

// Bounds the number of buffers, and spares small ones from moving as they grow.
constexpr int64_t kMinBitCapacityBytes = 64 << 10;

// For the metrics, which count it as the job's input.
Input DataAsOneRow(std::string_view data) {
  return data.empty() ? Input() : *Input::FromFixed(data, static_cast<int32_t>(data.size()));
}

}  // namespace

BitSession::BitSession(Scheduler& scheduler, BitQuota& quota, Account& client,
                       int64_t max_reply_bytes, std::string_view method, std::stop_token cancel)
    : scheduler_(scheduler),
      quota_(quota),
      client_(client),
      limits_{quota.options.max_buffer_bytes, quota.options.max_work_bytes, max_reply_bytes},
      method_(method),
      cancel_(std::move(cancel)) {}

BitSession::~BitSession() {
  state_.memory.reset();
  GiveBack(capacity_bytes_);
  if (capacity_bytes_ > 0) --quota_.buffers;
}

void BitSession::Run(Message& message, OnResult done) {
  absl::Status status = CheckOrder(message);
  if (status.ok()) {
    status = message.refusal.ok() ? TrySubmit(message, absl::OkStatus(), done) : message.refusal;
    if (status.ok()) return;
    // Bad ops do not undo the `open` that they came with.
    if (message.script.open && (!message.refusal.ok() || !message.script.ops.empty())) {
      message.script.ops.clear();
      status = TrySubmit(message, status, done);
      if (status.ok()) return;
    }
  }
  message.room = {};
  done({.answer = {.status = std::move(status)},
        .size_bits = size_bits_,
        .ends_stream = capacity_bytes_ == 0 || lost()});
}

absl::Status BitSession::CheckOrder(const Message& message) const {
  if (lost()) return StateLost();
  if (capacity_bytes_ > 0 && message.script.open) {
    return InvalidArgument("the buffer is open already; only the first message may have open",
                           {.reason = "CONFLICTING_FIELDS", .field = "open"});
  }
  if (capacity_bytes_ == 0 && !message.script.open && message.refusal.ok()) {
    return InvalidArgument("the first message must have open, which makes the buffer",
                           {.reason = "MISSING_FIELD", .field = "open"});
  }
  return absl::OkStatus();
}

absl::Status BitSession::TrySubmit(Message& message, const absl::Status& refusal, OnResult& done) {
  absl::StatusOr<BitPlan> plan = PlanBitScript(message.script, size_bits_, limits_);
  if (!plan.ok()) return plan.status();
  const absl::StatusOr<int64_t> capacity = ReserveCapacity(plan->most_bits);
  if (!capacity.ok()) return capacity.status();

  Done on_answer = [this, refusal, capacity = *capacity, size_bits = plan->bits_after,
                    done = std::move(done)](Answer answer) {
    // A cancelled job may have run all the same.
    const bool unsure = absl::IsCancelled(answer.status) || absl::IsAborted(answer.status);
    if (answer.status.ok()) {
      if (capacity_bytes_ == 0) ++quota_.buffers;
      capacity_bytes_ = capacity;
      size_bits_ = size_bits;
      answer.status = refusal;
    } else {
      GiveBack(capacity - capacity_bytes_);
    }
    done({std::move(answer), size_bits_, unsure || capacity_bytes_ == 0});
  };
  const auto edit = std::make_shared<BitEdit>(message.script, *std::move(plan), state_,
                                              *capacity > capacity_bytes_ ? *capacity : 0);
  scheduler_.Submit({.operation = edit,
                     .input = DataAsOneRow(edit->data()),
                     .method = method_,
                     .cancel = cancel_,
                     .memory = std::move(message.room.memory)},
                    std::move(on_answer), &client_);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> BitSession::ReserveCapacity(int64_t bits) {
  const int64_t needed = std::max((bits + 7) / 8, kMinBitCapacityBytes);
  if (needed <= capacity_bytes_) return capacity_bytes_;
  const int64_t roomy =
      std::max(needed, std::min(capacity_bytes_ / 2 * 3, limits_.max_buffer_bytes));
  Budget& memory = quota_.memory;
  // It is judged by its other buffers, so that one may be as large as the limit.
  const int64_t others = client_.bit_memory.held() - capacity_bytes_;
  for (const int64_t capacity : {roomy, needed}) {
    const int64_t more = capacity - capacity_bytes_;
    if (WithinShare(others, memory.capacity() - memory.used() - more) && memory.TryTake(more)) {
      client_.bit_memory.Add(more);
      return capacity;
    }
  }
  return MakeError(absl::StatusCode::kUnavailable,
                   absl::StrCat("bit buffers fill this client's share of ", memory.capacity(),
                                " bytes (--max-bit-memory-bytes); retry later"),
                   {.reason = "BUFFERS_FULL"});
}

void BitSession::GiveBack(int64_t bytes) {
  client_.bit_memory.Remove(bytes);
  quota_.memory.Give(bytes);
}

}  // namespace warpstring
