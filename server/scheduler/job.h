#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "kernels/core/budget.h"
#include "kernels/core/operation.h"

namespace warpstring {

enum class Placement : uint8_t { kCpu, kCuda, kMixed };

// One request's work.
struct Job {
  std::shared_ptr<const Operation> operation;
  Input input;              // Its bytes must stay valid until the job is answered.
  std::string_view method;  // A label for the metrics, with static lifetime.
  absl::Time deadline = absl::InfiniteFuture();  // On the scheduler's clock.
  std::stop_token cancel;
  Reservation memory;  // From Scheduler::Admit. Released just before the answer.
  Reservation share;   // What the scheduler added to that, in the client's share.
  // Lowers max_response_bytes for the result's quota. Arrays in `output` do not count against it.
  std::optional<int64_t> max_result_bytes;
  // Where to write the result's arrays. It is only written, so its owner may change it meanwhile.
  std::optional<absl::Span<char>> output;
  // Whether Scheduler::Pin covers input.data() and the output, so that a GPU can copy directly.
  bool input_pinned = false;
  bool output_pinned = false;
  // Set, to a label for the metrics, to keep the job from the GPUs. Where one would have been open
  // to it, its pieces count as fallbacks.
  const char* cpu_reason = nullptr;
  bool cpu_only = false;  // The same for work that no GPU could do, which is no fallback.
  // For work that is far from proportional to bytes: divides the input into pieces for a side,
  // given what a piece of ordinary work would weigh there.
  std::function<std::vector<Input>(Placement, int64_t)> cut;
  // What the router files the job's time under, if the operation's key is unlikely to come again.
  // It lives as long as the input.
  std::string_view kind;
};

struct Execution {
  Placement placement = Placement::kCpu;
  int batch_requests = 0;  // 0 if the job never ran.
  absl::Duration queue_time;
  absl::Duration run_time;
};

struct Answer {
  absl::Status status;
  int64_t row_count = 0;
  Columns columns;  // None if the job has an output.
  // Where each column lies in the job's output, at an address that is a multiple of 8.
  std::vector<absl::Span<char>> placed;
  Execution execution;  // Set after an error too.
  // Counts the result against the limit on unsent replies. Keep it until the reply has left, and
  // no longer than the scheduler.
  std::shared_ptr<ReplyQuota> quota;
};

// Runs exactly once, with no lock held, when nothing reads the job's input any more. It may run on
// a lane's thread, the timer's, or inside Submit or request_stop.
using Done = std::function<void(Answer)>;

}  // namespace warpstring
