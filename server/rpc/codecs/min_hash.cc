#include "server/rpc/codecs/min_hash.h"

#include <memory>

#include "kernels/hash/min_hash.h"
#include "server/rpc/codecs/steps.h"
#include "server/rpc/codecs/typed_codec.h"
#include "warpstring/v1/min_hash.pb.h"

namespace warpstring {
namespace {

class MinHashCodec final : public TypedCodec<v1::MinHashRequest, v1::MinHashResponse> {
 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::MinHashRequest& request) override {
    options_ = {.shingle_size = request.shingle_size(),
                .hash_count = request.hash_count(),
                .seed = request.has_seed() ? request.seed() : kDefaultMinHashSeed,
                .a = {request.a().begin(), request.a().end()},
                .b = {request.b().begin(), request.b().end()},
                .words = request.words(),
                .band_size = request.band_size()};
    return PlanSteps(request.steps(), MakeMinHash(options_));
  }

  absl::Status EncodeResult(Answer& answer, absl::Span<const PatternSetPtr> /*sets*/,
                            v1::MinHashResponse& response) override {
    response.set_values_per_row(ValuesPerRow(options_));
    if (options_.band_size > 0) {
      PutArray(answer, kMinHashValues, "bands", response.mutable_bands());
    } else {
      PutArray(answer, kMinHashValues, "signatures", response.mutable_signatures());
    }
    return absl::OkStatus();
  }

 private:
  MinHashOptions options_;
};

}  // namespace

std::unique_ptr<Codec> MakeMinHashCodec() { return std::make_unique<MinHashCodec>(); }

}  // namespace warpstring
