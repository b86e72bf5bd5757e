#include "kernels/hash/hash.h"

#include <memory>
#include <utility>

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
    case v1::HASH_ALGORITHM_MURMUR3_128:
      return HashAlgorithm::kMurmur3x128;
    case v1::HASH_ALGORITHM_SPARK_MURMUR3:
      return HashAlgorithm::kSparkMurmur3;
    case v1::HASH_ALGORITHM_CRC32C:
      return HashAlgorithm::kCrc32c;
    case v1::HASH_ALGORITHM_MD5:
      return HashAlgorithm::kMd5;
    case v1::HASH_ALGORITHM_SHA256:
      return HashAlgorithm::kSha256;
    case v1::HASH_ALGORITHM_HMAC_SHA256:
      return HashAlgorithm::kHmacSha256;
    default:
      return HashAlgorithm::kXxh3;
  }
}

class HashCodec final : public TypedCodec<v1::HashRequest, v1::HashResponse> {
 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::HashRequest& request) override {
    const HashAlgorithm algorithm = DecodeAlgorithm(request.algorithm());
    digest_bytes_ = DigestBytes(algorithm);
    return PlanSteps(request.steps(), MakeRowHash(algorithm, request.seed(), request.key()));
  }

  absl::Status EncodeResult(Answer& answer, absl::Span<const PatternSetPtr> /*sets*/,
                            v1::HashResponse& response) override {
    response.set_digest_size(digest_bytes_);
    if (digest_bytes_ == 0) {
      PutArray(answer, kHashValues, "values", response.mutable_values());
    } else if (has_shared_output()) {
      ShareArray(answer, kHashValues, "digests");
    } else {
      response.set_digests(std::move(answer.columns[kHashValues]));
    }
    return absl::OkStatus();
  }

 private:
  int32_t digest_bytes_ = 0;
};

absl::StatusOr<StagePtr> DecodeWindows(const v1::HashWindowsRequest& request) {
  WindowSelection selection;
  if (request.has_minimizer_span()) selection.minimizer_span = request.minimizer_span();
  if (request.has_scaled()) selection.scaled = request.scaled();
  if (request.has_dna()) {
    const uint32_t seed = request.dna().has_seed() ? request.dna().seed() : kDefaultDnaSeed;
    return MakeDnaWindows(request.window_bytes(), seed, selection);
  }
  const uint64_t base = request.polynomial().base();
  const uint64_t modulus = request.polynomial().modulus();
  return MakePolynomialWindows(request.window_bytes(), base != 0 ? base : kDefaultPolynomialBase,
                               modulus != 0 ? modulus : kDefaultPolynomialModulus, selection);
}

class HashWindowsCodec final : public TypedCodec<v1::HashWindowsRequest, v1::HashWindowsResponse> {
 protected:
  absl::StatusOr<Plan> DecodeRequest(const v1::HashWindowsRequest& request) override {
    return PlanSteps(request.steps(), DecodeWindows(request));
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
