#include "kernels/arithmetic/multiply.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/rpc/codecs/typed_codec.h"
#include "warpstring/v1/arithmetic.pb.h"

namespace warpstring {
namespace {

class MultiplyCodec final : public TypedCodec<v1::MultiplyRequest, v1::MultiplyResponse> {
 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::MultiplyRequest& request) override {
    if (request.left_size() != request.right_size()) {
      return InvalidArgument(absl::StrCat("left has ", request.left_size(),
                                          " values, but right has ", request.right_size()),
                             {.reason = "LENGTH_MISMATCH", .field = "right"});
    }
    auto pairs = std::make_unique<const std::string>(PairFactors(request.left(), request.right()));
    const absl::StatusOr<Input> input = Input::FromFixed(*pairs, kFactorPairBytes);
    if (!input.ok()) return input.status();
    return Plan{.input = *input, .own_data = std::move(pairs), .last = MakeMultiply()};
  }

  absl::Status EncodeResult(Answer& answer, absl::Span<const PatternSetPtr> /*sets*/,
                            v1::MultiplyResponse& response) override {
    MoveColumn(answer.columns[kProducts], response.mutable_products());
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<Codec> MakeMultiplyCodec() { return std::make_unique<MultiplyCodec>(); }

}  // namespace warpstring
