#include "server/rpc/codecs/distance.h"

#include <array>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/transform/transform.h"
#include "server/rpc/codecs/distance_prelude.h"
#include "server/rpc/codecs/steps.h"
#include "server/rpc/codecs/typed_codec.h"
#include "warpstring/v1/distance.pb.h"

namespace warpstring {
namespace {

DistanceLimits DistanceLimitsOf(const DecodeContext& context) {
  if (context.limits == nullptr) return {};
  return {context.limits->at("max-distance-cells"), context.limits->at("max-row-distance-cells")};
}

// A field of rows other than `input`, with the regions and offsets that its view needs.
class RowsField {
 public:
  absl::StatusOr<DistancePrelude::Side> Decode(const std::string& field, const v1::Rows& rows,
                                               const v1::SharedSpan* output,
                                               DecodeContext context) {
    context.detached_data = {};
    WS_RETURN_IF_ERROR(AboutRowsField(field, spans_.Decode(rows, output, context, plan_)));
    return DistancePrelude::Side{field, plan_.input};
  }

 private:
  SharedSpans spans_;
  Plan plan_;
};

int64_t SharedBytesOf(const v1::Rows& rows) {
  return rows.packed().shared_data().size() + rows.packed().shared_offsets().size();
}

// `shared_bytes` of the sides lie in shared memory, and will be copied.
absl::Status AddDistancePrelude(std::array<DistancePrelude::Side, 2> sides, int64_t shared_bytes,
                                DistancePrelude::MakeWork make_work, const DecodeContext& context,
                                Plan& plan) {
  if (context.limits != nullptr) {
    for (const auto& [field, rows] : sides) {
      WS_RETURN_IF_ERROR(
          AboutRowsField(field, rows.CheckRowBytes(context.limits->at("max-row-bytes"))));
    }
  }
  if (shared_bytes > 0) WS_RETURN_IF_ERROR(context.room.Grow(shared_bytes));
  auto prelude = std::make_unique<DistancePrelude>(
      std::move(sides), static_cast<int>(plan.steps.size()), std::move(make_work), context.room);
  WS_RETURN_IF_ERROR(prelude->Start());
  plan.prelude = std::move(prelude);
  return absl::OkStatus();
}

class EditDistanceCodec final
    : public TypedCodec<v1::EditDistanceRequest, v1::EditDistanceResponse> {
 public:
  absl::StatusOr<Plan> Decode(const DecodeContext& context) override {
    absl::StatusOr<Plan> plan = TypedCodec::Decode(context);
    WS_RETURN_IF_ERROR(plan.status());
    const auto& message = static_cast<const v1::EditDistanceRequest&>(request());
    const auto left = left_.Decode("left", message.left(), nullptr, context);
    WS_RETURN_IF_ERROR(left.status());
    const auto right = right_.Decode("right", message.right(), nullptr, context);
    WS_RETURN_IF_ERROR(right.status());
    const auto make_work = [limits = DistanceLimitsOf(context)](const Input& a, const Input& b) {
      return DistanceWork::ForEditDistance(a, b, limits);
    };
    WS_RETURN_IF_ERROR(AddDistancePrelude(
        {*left, *right}, SharedBytesOf(message.left()) + SharedBytesOf(message.right()), make_work,
        context, *plan));
    return plan;
  }

 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::EditDistanceRequest& /*request*/) override {
    return Plan{.last = MakeRowsOutput()};
  }

  absl::Status EncodeResult(Answer& answer, absl::Span<const PatternSetPtr> /*sets*/,
                            v1::EditDistanceResponse& response) override {
    MoveColumn(answer.columns[kEditDistances], response.mutable_distances());
    return absl::OkStatus();
  }

 private:
  RowsField left_;
  RowsField right_;
};

class NearestCodec final : public TypedCodec<v1::NearestRequest, v1::NearestResponse> {
 public:
  absl::StatusOr<Plan> Decode(const DecodeContext& context) override {
    absl::StatusOr<Plan> plan = TypedCodec::Decode(context);
    WS_RETURN_IF_ERROR(plan.status());
    const auto& message = static_cast<const v1::NearestRequest&>(request());
    const auto candidates =
        candidates_.Decode("candidates", message.candidates(),
                           has_shared_output() ? &message.shared_output() : nullptr, context);
    WS_RETURN_IF_ERROR(candidates.status());
    const auto make_work = [options = options_, limits = DistanceLimitsOf(context)](
                               const Input& rows, const Input& others) {
      return DistanceWork::ForNearest(rows, others, options, limits);
    };
    WS_RETURN_IF_ERROR(
        AddDistancePrelude({DistancePrelude::Side{"input", plan->input}, *candidates},
                           SharedBytesOf(message.input()) + SharedBytesOf(message.candidates()),
                           make_work, context, *plan));
    return plan;
  }

 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::NearestRequest& request) override {
    WS_RETURN_IF_ERROR(CheckNotNegative("top_k", request.top_k()));
    WS_RETURN_IF_ERROR(CheckNotNegative("max_distance", request.max_distance()));
    if (request.top_k() > 0) options_.top_k = request.top_k();
    if (request.has_max_distance()) options_.max_distance = request.max_distance();
    return PlanSteps(request.steps(), MakeRowsOutput());
  }

  absl::Status EncodeResult(Answer& answer, absl::Span<const PatternSetPtr> /*sets*/,
                            v1::NearestResponse& response) override {
    PutArray(answer, kNearestRows, "rows", response.mutable_rows());
    PutArray(answer, kNearestCandidates, "candidate_rows", response.mutable_candidate_rows());
    PutArray(answer, kNearestDistances, "distances", response.mutable_distances());
    return absl::OkStatus();
  }

 private:
  static absl::Status CheckNotNegative(const char* field, int32_t value) {
    if (value >= 0) return absl::OkStatus();
    return InvalidArgument(absl::StrCat(field, " is ", value, "; it cannot be negative"),
                           {.reason = "NEGATIVE_SIZE", .field = field});
  }

  NearestOptions options_;
  RowsField candidates_;
};

}  // namespace

std::unique_ptr<Codec> MakeEditDistanceCodec() { return std::make_unique<EditDistanceCodec>(); }
std::unique_ptr<Codec> MakeNearestCodec() { return std::make_unique<NearestCodec>(); }

}  // namespace warpstring
