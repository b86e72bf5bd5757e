#include "kernels/pipeline/pipeline.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/core/step_work.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/fusable_step.h"
#include "kernels/pipeline/splice.h"
#include "kernels/pipeline/stage.h"
#include "kernels/pipeline/step.h"

namespace warpstring {
namespace {

// Sizes stop growing here: far past every limit, and far from overflow.
constexpr int64_t kSaturatedBytes = int64_t{1} << 56;

absl::Status AtStep(int index, const absl::Status& error) {
  ErrorContext context = ContextOf(error);
  context.field = "input";
  context.index = index;
  return MakeError(error.code(), std::string(error.message()), context);
}

// For a step with a bound, once the rows' size is no longer what CheckGrowth saw.
void ClaimBound(const Step& step, DeviceBatch& batch) {
  bool any_dead = false;
  for (size_t p = 0; p < batch.pieces().size(); ++p) {
    const int64_t bytes = batch.piece_bytes()[p + 1] - batch.piece_bytes()[p];
    const int64_t most = step.MaxOutputBytes(bytes);
    if (most > bytes && !batch.pieces()[p]->ClaimForStep(batch.step(), most)) any_dead = true;
  }
  if (any_dead) SpliceRows(batch, {});  // Empties their rows, which would otherwise grow on.
}

class Pipeline final : public SteppedOperation {
 public:
  Pipeline(std::vector<StepPtr> steps, StagePtr last)
      : steps_(std::move(steps)), passes_(FuseSteps(steps_)), last_(std::move(last)) {
    int64_t widest = last_->expansion();
    for (const StepPtr& step : steps_) {
      const std::string key = step->Key();
      absl::StrAppend(&key_, key.size(), ":", key);
      widest = std::max(widest, step->expansion());
    }
    absl::StrAppend(&key_, "=", last_->Key());

    // A smaller sample could shrink to nothing before a later step grows it.
    const int64_t growth =
        DivideUp(PeakOf(kMaxBufferBytes, std::ssize(steps_)).bytes, kMaxBufferBytes);
    expansion_ = std::min(growth * widest, kMaxBufferBytes);
    bounded_steps_ = std::ranges::find_if(steps_, &Step::counts_output) - steps_.begin();
  }

  const std::string& key() const override { return key_; }
  int64_t expansion() const override { return expansion_; }
  int step_count() const override { return static_cast<int>(steps_.size()); }

  absl::Status CheckGrowth(const Input& input, int64_t max_bytes) const override {
    const auto fits = [&](const Peak& peak) { return !peak.step || peak.bytes <= max_bytes; };
    if (fits(PeakOf(input.bytes(), bounded_steps_))) return absl::OkStatus();
    const Peak peak = PeakOf(input.CountRowBytes(), bounded_steps_);
    return fits(peak) ? absl::OkStatus() : GrowsTooLarge(max_bytes, *peak.step, peak.bytes);
  }

  void RunCpu(Piece& piece) const override {
    if (steps_.empty() && piece.live()) {
      piece.outcome.columns.resize(last_->layout().size());
      return last_->RunCpuOnInput(piece);
    }
    HostRows rows(piece.input);
    piece.outcome.row_count = rows.count();
    // Later steps still see the rows before a bad one, so the error names the lowest bad row
    // however the request was cut.
    absl::Status bad_row;
    for (int index = 0; index < std::ssize(steps_) && piece.live(); ++index) {
      if (passes_[index] == nullptr) continue;
      const Step& step = *passes_[index];
      // CheckGrowth has passed, but it cannot see past a step that counts, and shared lines may
      // have changed since.
      const int64_t most = step.MaxOutputBytes(rows.bytes());
      if (most > rows.bytes() && !piece.ClaimForStep(index, most)) break;
      if (const absl::Status status = step.RunCpu(rows, {piece, index}); !status.ok()) {
        bad_row = AtStep(index, status);
      }
    }
    piece.outcome.status.Update(bad_row);
    if (!piece.live()) return;
    piece.outcome.columns.resize(last_->layout().size());
    last_->RunCpu(std::move(rows), piece);
  }

  void RunCuda(absl::Span<Piece* const> pieces, Workspace& workspace) const override {
    if (steps_.empty() && last_->RunCudaOnInput(pieces, workspace)) return;
    DeviceBatch batch(pieces, workspace);
    for (int index = 0; index < std::ssize(steps_) && workspace.ok(); ++index) {
      if (passes_[index] == nullptr) continue;
      batch.set_step(index);
      if (index > bounded_steps_) ClaimBound(*steps_[index], batch);
      if (steps_[index]->MaxOutputBytes(batch.rows().bytes) > kMaxBufferBytes) {
        workspace.Update(absl::ResourceExhaustedError("the batch grows past one buffer"));
        return;
      }
      if (workspace.ok()) passes_[index]->RunCuda(batch);
    }
    for (const DeviceBatch::Fault& fault : batch.ReadFaults()) {
      // A piece that was refused room has had empty rows since, whose faults mean nothing.
      pieces[fault.piece]->outcome.status.Update(
          AtStep(fault.step, steps_[fault.step]->StatusOf(fault.fault)));
    }
    if (!workspace.ok()) return;
    for (Piece* piece : pieces) piece->outcome.columns.resize(last_->layout().size());
    last_->RunCuda(batch);
  }

  absl::Span<const ColumnKind> layout() const override { return last_->layout(); }
  bool sums() const override { return last_->sums(); }
  Columns Merge(absl::Span<Piece> pieces) const override { return last_->Merge(pieces); }

 private:
  struct Peak {
    int64_t bytes;
    std::optional<int64_t> step;  // Empty if nothing grows beyond the input.
  };

  // Over the first `steps` steps. One that counts its output is taken to keep the size.
  Peak PeakOf(int64_t bytes, int64_t steps) const {
    Peak peak = {bytes, std::nullopt};
    for (int index = 0; index < steps; ++index) {
      bytes = steps_[index]->MaxOutputBytes(bytes);
      if (bytes > peak.bytes) peak = {bytes, index};
      if (bytes >= kSaturatedBytes) break;
    }
    return peak;
  }

  std::vector<StepPtr> steps_;
  std::vector<StepPtr> passes_;  // What runs for each, after fusing.
  StagePtr last_;
  std::string key_;
  int64_t expansion_ = 1;
  int64_t bounded_steps_ = 0;  // Those before the first that counts its output.
};

}  // namespace

std::vector<StepPtr> FuseSteps(std::vector<StepPtr> steps) {
  for (size_t next = 1; next < steps.size(); ++next) {
    const auto* step = dynamic_cast<const FusableStep*>(steps[next - 1].get());
    if (StepPtr fused = step != nullptr ? step->FusedWith(*steps[next]) : nullptr) {
      steps[next - 1] = nullptr;
      steps[next] = std::move(fused);
    }
  }
  return steps;
}

std::shared_ptr<const Operation> MakePipeline(const std::vector<StepPtr>& steps, StagePtr last) {
  return std::make_shared<Pipeline>(steps, std::move(last));
}

}  // namespace warpstring
