#include "server/rpc/codecs/distance_prelude.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "kernels/core/error.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/stage.h"
#include "kernels/transform/transform.h"

namespace warpstring {
namespace {

// Copying this much takes about as long as handing it to another thread.
constexpr int64_t kInlinePreparationWeight = 64 << 10;

// By how much a copy with offsets is larger than the rows as they came, which is all that the
// request was given room for.
int64_t AddedOffsetBytes(const Input& rows) {
  if (rows.form() == Input::Form::kLines) return rows.CountRows() * (Input::kRowWeight - 1);
  return rows.form() == Input::Form::kFixed ? rows.CountRows() * Input::kRowWeight : 0;
}

// Runs a function as the one piece of a job with no rows.
class ErrandStage final : public Stage {
 public:
  explicit ErrandStage(std::function<absl::Status()> errand) : errand_(std::move(errand)) {}

  std::string Key() const override {
    return absl::StrCat("errand@", reinterpret_cast<uintptr_t>(this));
  }
  absl::Span<const ColumnKind> layout() const override { return {}; }
  void RunCpu(HostRows /*rows*/, Piece& piece) const override { piece.outcome.status = errand_(); }
  void RunCuda(DeviceBatch& batch) const override {
    for (Piece* piece : batch.pieces()) piece->outcome.status = errand_();
    batch.BeginDownload();
    batch.Finish();
  }

 private:
  std::function<absl::Status()> errand_;
};

}  // namespace

absl::Status AboutRowsField(const std::string& field, const absl::Status& error) {
  if (error.ok()) return error;
  ErrorContext context = ContextOf(error);
  if (context.field.starts_with("input")) {
    context.field.replace(0, std::size("input") - 1, field);
  } else if (context.reason != "OVERLAPPING_SPANS") {
    return error;
  }
  return MakeError(error.code(), absl::StrReplaceAll(error.message(), {{"input.", field + "."}}),
                   context);
}

DistancePrelude::DistancePrelude(std::array<Side, 2> sides, int steps, MakeWork make_work,
                                 RequestRoom& room)
    : sides_(std::move(sides)),
      steps_(steps),
      make_work_(std::move(make_work)),
      room_(room),
      next_side_(steps > 0 ? 0 : 2) {}

absl::Status DistancePrelude::Start() {
  const int64_t weight = sides_[0].rows.weight() + sides_[1].rows.weight();
  return next_side_ == 2 && weight <= kInlinePreparationWeight ? Prepare() : absl::OkStatus();
}

void DistancePrelude::Direct(Job& job) {
  if (next_side_ < 2) {
    job.input = sides_[next_side_].rows;
    if (next_side_ > 0) job.input_pinned = false;
    return;
  }
  job.input_pinned = false;
  if (!work_) {
    job.operation = MakePipeline({}, std::make_shared<ErrandStage>([this] { return Prepare(); }));
    job.input = {};
    job.cpu_reason = nullptr;
    job.cpu_only = true;
    return;
  }
  job.operation = MakePipeline({}, work_->stage());
  job.input = work_->input();
  job.cpu_reason = work_->cpu_reason();
  job.kind = work_->kind();
  job.cut = [this](Placement side, int64_t weight) {
    return work_->Cut(side == Placement::kCuda, weight);
  };
}

absl::Status DistancePrelude::Take(Answer answer) {
  if (next_side_ == 2) return answer.status;
  WS_RETURN_IF_ERROR(AboutRowsField(sides_[next_side_].field, TakeStepped(std::move(answer))));
  ++next_side_;
  return Start();
}

absl::Status DistancePrelude::TakeStepped(Answer answer) {
  if (!answer.status.ok()) {
    if (ContextOf(answer.status).reason != "RESPONSE_TOO_LARGE") return answer.status;
    return LimitExceeded(
        absl::StrCat("after the steps, ", answer.status.message()),
        {.reason = "INTERMEDIATE_TOO_LARGE", .field = "steps", .index = steps_ - 1});
  }
  stepped_[next_side_] = std::move(answer);
  const Columns& columns = stepped_[next_side_].columns;
  const absl::StatusOr<Input> rows =
      Input::FromOffsets(columns[kTransformData], columns[kTransformOffsets]);
  WS_RETURN_IF_ERROR(rows.status());
  sides_[next_side_].rows = *rows;
  return absl::OkStatus();
}

absl::Status DistancePrelude::Prepare() {
  const int64_t excess = AddedOffsetBytes(sides_[0].rows) + AddedOffsetBytes(sides_[1].rows);
  if (excess > Scheduler::kMinRequestBytes) WS_RETURN_IF_ERROR(room_.Grow(excess));
  absl::StatusOr<DistanceWork> work = make_work_(sides_[0].rows, sides_[1].rows);
  WS_RETURN_IF_ERROR(work.status());
  work_ = *std::move(work);
  for (Answer& answer : stepped_) answer.columns = Columns();
  return absl::OkStatus();
}

}  // namespace warpstring
