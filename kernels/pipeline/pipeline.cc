#include "kernels/pipeline/pipeline.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/stage.h"
#include "kernels/pipeline/step.h"

namespace warpstring {
namespace {

// Sizes stop growing here: far past every limit, and far from overflow.
constexpr int64_t kSaturatedBytes = int64_t{1} << 56;

absl::Status GrowsTooLarge(int64_t max_bytes, std::optional<int64_t> step, int64_t needed) {
  return LimitExceeded(
      absl::StrCat("the steps could grow the rows past the limit of ", max_bytes,
                   " bytes (--max-response-bytes); send fewer rows at a time"),
      {.reason = "INTERMEDIATE_TOO_LARGE", .field = "steps", .index = step, .needed = needed});
}

class Pipeline final : public Operation {
 public:
  Pipeline(std::vector<StepPtr> steps, StagePtr last)
      : steps_(std::move(steps)), last_(std::move(last)) {
    for (const StepPtr& step : steps_) {
      const std::string key = step->Key();
      absl::StrAppend(&key_, key.size(), ":", key);
    }
    absl::StrAppend(&key_, "=", last_->Key());

    // A smaller sample could shrink to nothing before a later step grows it.
    const int64_t growth = DivideUp(PeakOf(kMaxBufferBytes).bytes, kMaxBufferBytes);
    expansion_ = std::min(growth * last_->expansion(), kMaxBufferBytes);
  }

  const std::string& key() const override { return key_; }
  int64_t expansion() const override { return expansion_; }

  absl::Status CheckGrowth(const Input& input, int64_t max_bytes) const override {
    const auto fits = [&](const Peak& peak) { return !peak.step || peak.bytes <= max_bytes; };
    if (fits(PeakOf(input.bytes()))) return absl::OkStatus();
    const Peak peak = PeakOf(input.CountRowBytes());
    return fits(peak) ? absl::OkStatus() : GrowsTooLarge(max_bytes, peak.step, peak.bytes);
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
    for (int index = 0; index < std::ssize(steps_) && piece.wanted(); ++index) {
      // CheckGrowth has passed, but shared lines may have changed since.
      if (const int64_t bytes = steps_[index]->MaxOutputBytes(rows.bytes());
          bytes > std::max<int64_t>(rows.bytes(), piece.max_step_bytes)) {
        piece.outcome.status = GrowsTooLarge(piece.max_step_bytes, index, bytes);
        return;
      }
      if (const auto fault = steps_[index]->RunCpu(rows))
        piece.outcome.status = Explain(index, *fault);
    }
    if (!piece.live()) return;
    piece.outcome.columns.resize(last_->layout().size());
    last_->RunCpu(std::move(rows), piece);
  }

  void RunCuda(absl::Span<Piece* const> pieces, Workspace& workspace) const override {
    if (steps_.empty() && last_->RunCudaOnInput(pieces, workspace)) return;
    DeviceBatch batch(pieces, workspace);
    for (int index = 0; index < std::ssize(steps_) && workspace.ok(); ++index) {
      if (steps_[index]->MaxOutputBytes(batch.rows().bytes) > kMaxBufferBytes) {
        workspace.Update(absl::ResourceExhaustedError("the batch grows past one buffer"));
        return;
      }
      batch.set_step(index);
      steps_[index]->RunCuda(batch);
    }
    for (const DeviceBatch::Fault& fault : batch.ReadFaults()) {
      pieces[fault.piece]->outcome.status = Explain(fault.step, fault.fault);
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

  Peak PeakOf(int64_t bytes) const {
    Peak peak = {bytes, std::nullopt};
    for (int index = 0; index < std::ssize(steps_); ++index) {
      bytes = steps_[index]->MaxOutputBytes(bytes);
      if (bytes > peak.bytes) peak = {bytes, index};
      if (bytes >= kSaturatedBytes) break;
    }
    return peak;
  }

  absl::Status Explain(int index, const RowFault& fault) const {
    const absl::Status error = steps_[index]->Explain(fault.cause);
    ErrorContext context = ContextOf(error);
    context.field = "input";
    context.row = fault.row;
    context.index = index;
    return MakeError(error.code(), std::string(error.message()), context);
  }

  std::vector<StepPtr> steps_;
  StagePtr last_;
  std::string key_;
  int64_t expansion_ = 1;
};

}  // namespace

std::shared_ptr<const Operation> MakePipeline(const std::vector<StepPtr>& steps, StagePtr last) {
  return std::make_shared<Pipeline>(steps, std::move(last));
}

}  // namespace warpstring
