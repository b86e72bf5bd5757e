#include "client/lib/nearest_parts.h"

#include <algorithm>
#include <tuple>

#include "client/lib/server_errors.h"
#include "client/lib/set_sender.h"
#include "client/lib/typed_join.h"

namespace warpstring::client {
namespace {

// Ordered as the reply is: by row, distance and candidate.
using Neighbour = std::tuple<uint32_t, uint32_t, uint32_t>;

Neighbour NeighbourAt(const v1::NearestResponse& response, int index, int64_t first_candidate) {
  return {response.rows(index), response.distances(index),
          static_cast<uint32_t>(first_candidate + response.candidate_rows(index))};
}

// The parts run one after another.
v1::Execution FollowedBy(v1::Execution first, const v1::Execution& next) {
  if (first.backend() != next.backend()) first.set_backend(v1::BACKEND_MIXED);
  first.set_batch_requests(std::max(first.batch_requests(), next.batch_requests()));
  first.set_run_micros(first.run_micros() + next.queue_micros() + next.run_micros());
  return first;
}

}  // namespace

bool FewerCandidatesMayHelp(const absl::Status& status) {
  if (HasReason(status, "ROW_TOO_COSTLY")) return true;
  return IsTooLarge(status) && !BlamesPatterns(status) && !HasReason(status, "RESPONSE_TOO_LARGE");
}

absl::Status NearestMerger::Add(const absl::StatusOr<v1::NearestResponse>& part,
                                int64_t candidates) {
  if (!part.ok()) {
    return BlamesCandidates(part.status()) ? ShiftRow(part.status(), candidates_) : part.status();
  }
  const int added_size = part->rows_size();
  if (part->distances_size() != added_size || part->candidate_rows_size() != added_size) {
    return ReplyMismatch();
  }
  v1::NearestResponse merged;
  *merged.mutable_execution() =
      candidates_ == 0 ? part->execution() : FollowedBy(whole_.execution(), part->execution());
  for (int old = 0, added = 0; old < whole_.rows_size() || added < added_size;) {
    const bool is_old = added == added_size ||
                        (old < whole_.rows_size() &&
                         NeighbourAt(whole_, old, 0) < NeighbourAt(*part, added, candidates_));
    const auto [row, distance, candidate] =
        is_old ? NeighbourAt(whole_, old++, 0) : NeighbourAt(*part, added++, candidates_);
    if (merged.rows_size() >= top_k_ && merged.rows(merged.rows_size() - top_k_) == row) continue;
    merged.add_rows(row);
    merged.add_distances(distance);
    merged.add_candidate_rows(candidate);
  }
  whole_ = std::move(merged);
  candidates_ += candidates;
  return absl::OkStatus();
}

}  // namespace warpstring::client
