#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/core/operation.h"

namespace warpstring {

// Memory that stays on one back end from job to job. Its owner runs one job on it at a time, and
// leaves it alone meanwhile. It must end before that back end does.
struct State {
  // Where the scheduler put it at its first job.
  struct Home {
    int device;
    const std::atomic<bool>* healthy;
  };

  std::shared_ptr<char> memory;
  // What the running job asked for. It replaces `memory` if the job succeeds.
  std::shared_ptr<char> spare;
  // An operation sets this before its first change. It stays set unless the job succeeds.
  bool changing = false;
  std::optional<Home> home;

  // Between jobs: whether the content can no longer be trusted.
  bool lost() const { return changing || (home && !home->healthy->load()); }
};

// ABORTED, for a job whose state is lost.
absl::Status StateLost();

// One job's work on a State. It runs whole and at most once, so it is never cut up and never falls
// back. Equal keys still share a batch, in which each piece keeps its own operation.
class StatefulOperation : public Operation {
 public:
  struct Turn {
    const StatefulOperation* operation;
    Piece* piece;
  };

  virtual State& state() const = 0;

  // The size of State::spare, or 0 for none.
  virtual int64_t spare_bytes() const = 0;

  // For a state's first job: whether such a state is better kept on a GPU.
  virtual bool pays_on_gpu() const = 0;

  // How much of a batch it fills, as if it were that many bytes of rows.
  virtual int64_t weight(bool on_gpu) const = 0;

  // As RunCuda, for operations with this one's key. It allocates before it changes any state, so
  // that a lack of memory loses none.
  virtual void RunTurnsCuda(absl::Span<const Turn> turns, Workspace& workspace) const = 0;

  void RunCuda(absl::Span<Piece* const> pieces, Workspace& workspace) const override;
  int64_t expansion() const final { return 1; }
  absl::Status CheckGrowth(const Input& input, int64_t max_bytes) const final;
  absl::Span<const ColumnKind> layout() const final { return {}; }
  bool sums() const final { return false; }
  Columns Merge(absl::Span<Piece> pieces) const final;
};

}  // namespace warpstring
