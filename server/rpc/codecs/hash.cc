#include "kernels/hash/hash.h"

#include <memory>

#include "server/rpc/codecs/steps.h"
#include "server/rpc/codecs/typed_codec.h"
#include "warpstring/v1/hash.pb.h"

namespace warpstring {
namespace {

HashAlgorithm DecodeAlgorithm(v1::HashAlgorithm algorithm) {
  switch (algorithm) {
    case v1::HASH_ALGORITHM_XXH64:
      return HashAlgorithm::kXxh64;
    case v1::HASH_ALGORITHM_MURMUR3_32:
      return HashAlgorithm::kMurmur3;
    default:
      return HashAlgorithm::kXxh3;
  }
}

class HashCodec final : public TypedCodec<v1::HashRequest, v1::HashResponse> {
 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::HashRequest& request) override {
    return PlanSteps(request.steps(),
                     MakeRowHash(DecodeAlgorithm(request.algorithm()), request.seed()));
  }

  absl::Status EncodeResult(Answer& answer, absl::Span<const PatternSetPtr> /*sets*/,
                            v1::HashResponse& response) override {
    PutArray(answer, kHashValues, "values", response.mutable_values());
    return absl::OkStatus();
  }
};

class HashWindowsCodec final : public TypedCodec<v1::HashWindowsRequest, v1::HashWindowsResponse> {
 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::HashWindowsRequest& request) override {
    const uint64_t base = request.polynomial().base();
    const uint64_t modulus = request.polynomial().modulus();
    return PlanSteps(
        request.steps(),
        MakePolynomialWindows(request.window_bytes(), base != 0 ? base : kDefaultPolynomialBase,
                              modulus != 0 ? modulus : kDefaultPolynomialModulus));
  }

  absl::Status EncodeResult(Answer& answer, absl::Span<const PatternSetPtr> /*sets*/,
                            v1::HashWindowsResponse& response) override {
    PutArray(answer, kWindowRowOffsets, "row_offsets", response.mutable_row_offsets());
    PutArray(answer, kWindowPositions, "positions", response.mutable_positions());
    PutArray(answer, kWindowValues, "values", response.mutable_values());
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<Codec> MakeHashCodec() { return std::make_unique<HashCodec>(); }
std::unique_ptr<Codec> MakeHashWindowsCodec() { return std::make_unique<HashWindowsCodec>(); }

}  // namespace warpstring
