#include "server/rpc/callers.h"

#include <mutex>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

constexpr absl::Duration kCallerMemory = absl::Seconds(20);

absl::Status TooManyOpen(CallKind kind, int limit) {
  const char* what = kind == CallKind::kUnary ? "calls" : "streams";
  return MakeError(absl::StatusCode::kUnavailable,
                   absl::StrCat("this client has its share of the ", limit, " ", what,
                                " that may be open (--max-", what, "); retry later"),
                   {.reason = kind == CallKind::kUnary ? "TOO_MANY_CALLS" : "TOO_MANY_STREAMS"});
}

absl::Status DeadlinesMissed() {
  return MakeError(absl::StatusCode::kUnavailable,
                   "this client has more calls open than the server can answer by their "
                   "deadlines; retry later, or allow more time",
                   {.reason = "DEADLINES_MISSED"});
}

}  // namespace

// The other half of the memory is for what arrives unasked, and for wrong guesses at sizes.
Callers::Callers(const CallerOptions& options, int64_t max_request_bytes, const Clock& clock)
    : options_(options),
      clock_(clock),
      connections_(
          std::make_shared<Connections>(options.max_connections, options.max_receive_bytes)),
      uploads_(options.max_receive_bytes / 2, max_request_bytes, options.upload_time) {}

absl::StatusOr<Callers::Pass> Callers::Enter(
    uint64_t key, uint64_t connection, absl::FunctionRef<std::shared_ptr<const void>()> anchor,
    CallKind kind, absl::Duration timeout) {
  const auto index = static_cast<size_t>(kind);
  const int limit = kind == CallKind::kUnary ? options_.max_calls : options_.max_streams;
  const bool timed = timeout != absl::InfiniteDuration();
  const absl::Time start = timed ? clock_.Now() : absl::Time();

  std::unique_lock lock(mutex_);
  std::unique_ptr<Caller>& entry = callers_[key];
  if (entry == nullptr) {
    entry = std::make_unique<Caller>();
    entry->anchor = anchor();
  }
  Caller& caller = *entry;
  caller.idle_since.reset();
  const bool has_room = WithinShare(caller.open[index], limit - open_[index] - 1);
  if (!has_room || (timed && !caller.deadlines.TryEnter(timeout))) {
    lock.unlock();
    return has_room ? DeadlinesMissed() : TooManyOpen(kind, limit);
  }
  ++caller.open[index];
  ++open_[index];
  return Pass(*this, caller, {connection, kind, timeout, start});
}

void Callers::Leave(const Pass& pass) {
  const Pass::OpenCall& call = pass.call_;
  const bool timed = call.timeout != absl::InfiniteDuration();
  const absl::Duration elapsed = timed ? clock_.Now() - call.start : absl::ZeroDuration();
  const std::scoped_lock lock(mutex_);
  --pass.caller_->open[static_cast<size_t>(call.kind)];
  --open_[static_cast<size_t>(call.kind)];
  if (timed) pass.caller_->deadlines.Leave(call.timeout, elapsed, call.served);
}

void Callers::Review() {
  const absl::Time now = clock_.Now();
  uploads_.Review(now);
  std::vector<std::unique_ptr<Caller>> forgotten;  // Freed without the lock.
  const std::scoped_lock lock(mutex_);
  for (auto next = callers_.begin(); next != callers_.end();) {
    const auto entry = next++;
    Caller& caller = *entry->second;
    if (caller.open != Counts{}) continue;
    if (!caller.idle_since) caller.idle_since = now;
    if (now - *caller.idle_since < kCallerMemory) continue;
    forgotten.push_back(std::move(entry->second));
    callers_.erase(entry);
  }
}

int64_t Callers::open(CallKind kind) const {
  const std::scoped_lock lock(mutex_);
  return open_[static_cast<size_t>(kind)];
}

int64_t Callers::clients() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(callers_);
}

}  // namespace warpstring
