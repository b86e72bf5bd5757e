#include "server/scheduler/planner.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include "kernels/core/error.h"
#include "kernels/core/step_work.h"

namespace warpstring {
namespace {

// The most that a job may weigh to take the lane for small ones.
constexpr int64_t kSmallJobWeight = 64 << 10;

int64_t OutputBytes(const Job& job) { return job.output ? std::ssize(*job.output) : 0; }

int64_t MostStepBytes(const Job& job, const SchedulerOptions& options) {
  return std::min(options.max_response_bytes + OutputBytes(job), kMaxBufferBytes);
}

StepWork StepWorkOf(const Job& job, const SchedulerOptions& options) {
  return {*job.operation, std::max(MostStepBytes(job, options), options.max_row_bytes)};
}

}  // namespace

Planner::Planner(const SchedulerOptions& options, const Backends& backends, QueueRoom& room,
                 SchedulerObserver& observer)
    : options_(options),
      backends_(backends),
      room_(room),
      observer_(observer),
      reply_budget_(options.max_unsent_bytes) {}

absl::Status Planner::Accept(Job& job, bool stateful, Account* client) {
  if (client != nullptr)
    WS_RETURN_IF_ERROR(ClientQuota::CheckUnsentShare(*client, reply_budget_, 0));
  if (!stateful) WS_RETURN_IF_ERROR(job.input.CheckRowBytes(options_.max_row_bytes));
  WS_RETURN_IF_ERROR(StepWorkOf(job, options_).CheckRows(job.input));
  WS_RETURN_IF_ERROR(job.operation->CheckGrowth(job.input, MaxStepBytes(job)));
  return AdmitPieces(job, client);
}

// Rows in shared memory take no room in the queue, but the records of their pieces do.
absl::Status Planner::AdmitPieces(Job& job, Account* client) {
  const int64_t bytes = ActiveJob::MemoryBytes(job, backends_.cpu_batch_bytes);
  if (bytes <= std::max(job.memory.bytes(), Scheduler::kMinRequestBytes) ||
      job.memory.bytes() >= job.input.bytes()) {
    return absl::OkStatus();
  }
  absl::StatusOr<Admission> room = room_.Admit(client, bytes);
  if (!room.ok()) return room.status();
  job.memory = std::move(room->memory);
  job.share = std::move(room->share);
  return absl::OkStatus();
}

int64_t Planner::MaxStepBytes(const Job& job) const {
  return std::min(MostStepBytes(job, options_), StepWorkOf(job, options_).MaxGrownBytes(job.input));
}

std::unique_ptr<ActiveJob> Planner::PlanPieces(Job request, Account* client, int bulk_lanes,
                                               Done done, absl::Time now) {
  const int64_t weight = request.input.weight() * request.operation->expansion();
  const char* const cpu_reason = bulk_lanes > 0 ? request.cpu_reason : nullptr;
  const int gpu_lanes = request.cpu_reason != nullptr || request.cpu_only ? 0 : bulk_lanes;
  const bool small =
      backends_.has_express && weight <= std::min(kSmallJobWeight, backends_.gpu_batch_bytes / 16);
  // A job of a few batches is cut smaller, so that its copies and kernels still overlap.
  const int64_t piece_bytes[] = {
      backends_.cpu_batch_bytes,
      std::clamp(weight / std::max(gpu_lanes, 1), backends_.gpu_batch_bytes / 4,
                 backends_.gpu_batch_bytes)};
  const auto demand = [&](Placement side, int lanes) {
    const int64_t pieces = weight / piece_bytes[static_cast<int>(side)] + 1;
    return Router::Demand{static_cast<int>(std::min<int64_t>(pieces, lanes)), lanes};
  };

  Placement side = gpu_lanes > 0 ? Placement::kCuda : Placement::kCpu;
  std::optional<Router::Choice> choice;
  if (options_.route_by_cost && gpu_lanes > 0) {
    choice = router_.Choose(
        {.key = request.kind.empty() ? std::string_view(request.operation->key()) : request.kind,
         .weight = request.input.weight(),
         .variant = (request.input_pinned ? 1 : 0) + (request.output_pinned ? 2 : 0),
         .demands = {demand(Placement::kCpu, backends_.cpu_lanes),
                     small ? Router::Demand{} : demand(Placement::kCuda, gpu_lanes)}});
    side = choice->placement;
  }
  // A result may fill the client's own memory. Counting on beyond that tells how much it needs.
  const int64_t in_reply =
      std::min(options_.max_response_bytes, request.max_result_bytes.value_or(kMaxBufferBytes));
  auto quota = std::make_shared<ClientQuota>(
      std::min<int64_t>(in_reply + OutputBytes(request), std::numeric_limits<int32_t>::max()),
      reply_budget_, client);
  const ActiveJob::Sizes sizes = {piece_bytes[static_cast<int>(side)], MaxStepBytes(request),
                                  in_reply, side};
  auto job = std::make_unique<ActiveJob>(std::move(request), std::move(done), std::move(quota),
                                         sizes, now);
  job->set_small(small);
  if (choice) job->SetChoice(router_, *choice);
  for (int piece = 0; cpu_reason != nullptr && piece < job->piece_count(); ++piece) {
    observer_.OnFallback(cpu_reason);
  }
  return job;
}

std::unique_ptr<ActiveJob> Planner::PlanWhole(Job request, Account* client,
                                              const StatefulOperation& operation, Placement side,
                                              Done done, absl::Time now) {
  const int64_t limit = options_.max_response_bytes;
  auto job =
      std::make_unique<ActiveJob>(std::move(request), std::move(done),
                                  std::make_shared<ClientQuota>(limit, reply_budget_, client),
                                  ActiveJob::Sizes{2 * kMaxBufferBytes, limit, limit, side}, now);
  job->set_stateful(operation);
  return job;
}

}  // namespace warpstring
