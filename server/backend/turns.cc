#include "server/backend/turns.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/error.h"

namespace warpstring {
namespace {

using Turn = StatefulOperation::Turn;

// What lets a back end, which takes one operation a batch, run one for each piece.
class JointTurns final : public Operation {
 public:
  explicit JointTurns(absl::Span<const Turn> turns)
      : turns_(turns), first_(*turns.front().operation) {}

  void RunCpu(Piece& piece) const override {
    std::ranges::find(turns_, &piece, &Turn::piece)->operation->RunCpu(piece);
  }

  void RunCuda(absl::Span<Piece* const> /*pieces*/, Workspace& workspace) const override {
    first_.RunTurnsCuda(turns_, workspace);
  }

  const std::string& key() const override { return first_.key(); }
  int64_t expansion() const override { return first_.expansion(); }
  absl::Status CheckGrowth(const Input& input, int64_t max_bytes) const override {
    return first_.CheckGrowth(input, max_bytes);
  }
  absl::Span<const ColumnKind> layout() const override { return first_.layout(); }
  bool sums() const override { return first_.sums(); }
  Columns Merge(absl::Span<Piece> pieces) const override { return first_.Merge(pieces); }

 private:
  absl::Span<const Turn> turns_;
  const StatefulOperation& first_;
};

absl::Status NoRoomForTurn(const Backend& backend) {
  return MakeError(absl::StatusCode::kUnavailable,
                   backend.device() ? "the GPU's memory is full (--max-device-bytes); retry later"
                                    : "the server ran out of memory; retry later",
                   {.reason = "OUT_OF_MEMORY"});
}

// An error means that the back end is broken.
absl::Status RunReadyTurns(Backend& backend, int lane, absl::Span<const Turn> turns,
                           StageTimes& times) {
  std::vector<Piece*> pieces;
  pieces.reserve(turns.size());
  for (const Turn& turn : turns) pieces.push_back(turn.piece);
  absl::Status status = backend.Run(lane, JointTurns(turns), pieces, times);
  if (!absl::IsResourceExhausted(status)) return status;
  for (const Turn& turn : turns) {
    turn.piece->Reset();
    if (turns.size() == 1 || turn.operation->state().changing) {
      turn.piece->outcome.status = NoRoomForTurn(backend);
    } else {
      // It may have been a neighbour that did not fit.
      WS_RETURN_IF_ERROR(RunReadyTurns(backend, lane, {turn}, times));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunTurns(Backend& backend, int lane, absl::Span<const Turn> turns, StageTimes& times) {
  absl::Status status;
  std::vector<Turn> ready;
  for (const Turn& turn : turns) {
    State& state = turn.operation->state();
    absl::Status& outcome = turn.piece->outcome.status;
    if (state.lost()) {
      outcome = StateLost();
    } else if (const int64_t bytes = turn.operation->spare_bytes(); bytes > 0 && status.ok()) {
      absl::StatusOr<std::shared_ptr<char>> spare = backend.AllocateState(lane, bytes);
      if (spare.ok()) {
        state.spare = *std::move(spare);
      } else if (absl::IsResourceExhausted(spare.status())) {
        outcome = NoRoomForTurn(backend);
      } else {
        status = spare.status();
      }
    }
    if (outcome.ok()) ready.push_back(turn);
  }
  if (status.ok() && !ready.empty()) status = RunReadyTurns(backend, lane, ready, times);

  for (const Turn& turn : ready) {
    State& state = turn.operation->state();
    std::shared_ptr<char> spare = std::move(state.spare);
    if (!status.ok() || (state.changing && !turn.piece->outcome.status.ok())) {
      state.changing = true;
      turn.piece->Reset();
      turn.piece->outcome.status = StateLost();
    } else if (std::exchange(state.changing, false) && spare != nullptr) {
      state.memory = std::move(spare);
    }
  }
  return status;
}

}  // namespace warpstring
