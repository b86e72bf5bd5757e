#include "server/scheduler/batch.h"

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/backend/turns.h"
#include "server/scheduler/active_job.h"

namespace warpstring {
namespace {

absl::Status Hung() {
  return MakeError(absl::StatusCode::kInternal,
                   "the GPU hung, and may still write to shared_output; retry with another area",
                   {.reason = "DEVICE_HUNG", .field = "shared_output"});
}

BatchRecord Describe(const Batch& batch, Placement placement, const StageTimes& times) {
  BatchRecord record = {.method = batch.tasks.front().ticket->job().job().method,
                        .placement = placement,
                        .requests = batch.requests(),
                        .times = times};
  for (const Piece* piece : batch.pieces) {
    record.input_bytes += piece->input.bytes();
    if (!piece->live()) continue;
    record.finished_input_bytes += piece->input.bytes();
    record.finished_rows += piece->outcome.row_count;
    record.finished_output_bytes +=
        piece->outcome.placed_bytes.value_or(BytesOf(piece->outcome.columns));
  }
  return record;
}

absl::Status RunOnStates(const Batch& batch, Backend& backend, int lane, StageTimes& times) {
  std::vector<StatefulOperation::Turn> turns;
  turns.reserve(batch.tasks.size());
  for (size_t i = 0; i < batch.tasks.size(); ++i) {
    turns.push_back({batch.tasks[i].ticket->job().stateful(), batch.pieces[i]});
  }
  return RunTurns(backend, lane, turns, times);
}

void GiveUpPiece(Piece& piece, const absl::Status& cause, Placement placement) {
  const bool may_yet_write = absl::IsDeadlineExceeded(cause) && piece.outcome.placed_bytes;
  piece.Reset();
  if (may_yet_write) {
    piece.outcome.status = Hung();
  } else if (placement == Placement::kCuda) {
    piece.outcome.fallback_reason =
        absl::IsResourceExhausted(cause) ? "device_memory" : "device_fault";
  } else {
    piece.outcome.status = MakeError(absl::StatusCode::kUnavailable,
                                     absl::StrCat("the back end failed: ", cause.message()),
                                     {.reason = "BACKEND_FAILED"});
  }
}

}  // namespace

absl::Status Batch::Run(Backend& backend, int lane, Placement placement,
                        SchedulerObserver& observer) const {
  const ActiveJob& first = tasks.front().ticket->job();
  StageTimes times;
  const absl::Status status = first.stateful() != nullptr
                                  ? RunOnStates(*this, backend, lane, times)
                                  : backend.Run(lane, *first.job().operation, pieces, times);
  if (status.ok()) {
    observer.OnBatch(Describe(*this, placement, times));
  } else if (first.stateful() == nullptr) {
    for (Piece* piece : pieces) GiveUpPiece(*piece, status, placement);
  }
  return absl::IsResourceExhausted(status) ? absl::OkStatus() : status;
}

int Batch::requests() const {
  int count = 1;
  for (size_t i = 1; i < tasks.size(); ++i) count += tasks[i].ticket != tasks[i - 1].ticket ? 1 : 0;
  return count;
}

void Batch::Collect(SchedulerObserver& observer) const {
  for (const Batcher::Task& task : tasks) {
    ActiveJob& job = task.ticket->job();
    if (const char* reason = job.piece(task.piece).outcome.fallback_reason) {
      observer.OnFallback(reason);
    } else {
      job.Collect(task.piece);
    }
  }
}

}  // namespace warpstring
