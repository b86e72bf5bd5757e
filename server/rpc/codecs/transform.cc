#include "kernels/transform/transform.h"

#include <memory>
#include <utility>

#include "server/rpc/codecs/rows.h"
#include "server/rpc/codecs/steps.h"
#include "server/rpc/codecs/typed_codec.h"
#include "warpstring/v1/transform.pb.h"

namespace warpstring {
namespace {

class TransformCodec final : public TypedCodec<v1::TransformRequest, v1::TransformResponse> {
 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::TransformRequest& request) override {
    form_ = FormOf(request.input());
    return PlanSteps(request.steps(), MakeRowsOutput());
  }

  absl::Status EncodeResult(Answer& answer, absl::Span<const PatternSetPtr> sets,
                            v1::TransformResponse& response) override {
    for (const PatternSetPtr& set : sets) response.add_set_ids(set->id);
    if (has_shared_output()) {
      ShareArray(answer, kTransformData, "data");
      ShareArray(answer, kTransformOffsets, "offsets");
      return absl::OkStatus();
    }
    return EncodeRows(form_, std::move(answer.columns[kTransformData]),
                      std::move(answer.columns[kTransformOffsets]), *response.mutable_output());
  }

 private:
  RowsForm form_ = RowsForm::kTexts;
};

}  // namespace

std::unique_ptr<Codec> MakeTransformCodec() { return std::make_unique<TransformCodec>(); }

}  // namespace warpstring
