#include "kernels/hash/min_hash.h"

#include <memory>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/hash/min_hash_stage.h"

namespace warpstring {
namespace {

absl::Status CheckMinHashOptions(const MinHashOptions& options) {
  for (const auto& [field, value] : {std::pair{"shingle_size", options.shingle_size},
                                     {"hash_count", options.hash_count},
                                     {"band_size", options.band_size}}) {
    if (value >= 0) continue;
    return InvalidArgument(absl::StrCat(field, " must not be negative, but is ", value),
                           {.reason = "NEGATIVE_SIZE", .field = field});
  }
  const int64_t given = std::ssize(options.a);
  if (given != std::ssize(options.b)) {
    return InvalidArgument(absl::StrCat("a has ", given, " values, but b has ", options.b.size()),
                           {.reason = "LENGTH_MISMATCH", .field = "b"});
  }
  if (given > 0 && options.hash_count != 0 && options.hash_count != given) {
    return InvalidArgument(
        absl::StrCat("hash_count is ", options.hash_count, ", but a and b have ", given, " values"),
        {.reason = "LENGTH_MISMATCH", .field = "hash_count"});
  }
  if (options.shingle_size > kMaxShingleSize) {
    return LimitExceeded(
        absl::StrCat("shingle_size is ", options.shingle_size, ", over the limit of ",
                     kMaxShingleSize),
        {.reason = "SHINGLE_TOO_LARGE", .field = "shingle_size", .needed = options.shingle_size});
  }
  const int64_t count = given > 0                 ? given
                        : options.hash_count != 0 ? options.hash_count
                                                  : kDefaultMinHashCount;
  if (count > kMaxMinHashCount) {
    return LimitExceeded(
        absl::StrCat("a signature of ", count, " values is over the limit of ", kMaxMinHashCount),
        {.reason = "TOO_MANY_HASHES", .field = given > 0 ? "a" : "hash_count", .needed = count});
  }
  if (options.band_size > 0 && count % options.band_size != 0) {
    return InvalidArgument(absl::StrCat("band_size must divide the ", count,
                                        " values of a signature, but is ", options.band_size),
                           {.reason = "BAD_BAND_SIZE", .field = "band_size"});
  }
  return absl::OkStatus();
}

// From 0 to `most`, which is just below 2^31.
uint32_t DrawUpTo(uint32_t most, std::mt19937& engine) {
  while (true) {
    const auto value = static_cast<uint32_t>(engine() & 0x7fffffff);
    if (value <= most) return value;
  }
}

}  // namespace

MinHashStage::MinHashStage(MinHashParameters parameters, std::string key)
    : parameters_(std::move(parameters)),
      key_(std::move(key)),
      limit_(kMaxMinHashRowWork, parameters_.work_per_byte(), "lower hash_count or shingle_size") {}

absl::Span<const ColumnKind> MinHashStage::layout() const {
  static constexpr ColumnKind kLayout[] = {ColumnKind::kPlain};
  return kLayout;
}

int64_t MinHashStage::expansion() const {
  // A hash for each byte. Costly parameters get smaller pieces, which then take no longer.
  constexpr int32_t kWorkPerShare = 80;
  return Max<int64_t>(sizeof(uint32_t), parameters_.work_per_byte() / kWorkPerShare);
}

absl::StatusOr<StagePtr> MakeMinHash(const MinHashOptions& options) {
  WS_RETURN_IF_ERROR(CheckMinHashOptions(options));
  const int32_t usual_size = options.words ? kDefaultShingleWords : kDefaultShingleCharacters;
  MinHashParameters parameters = {
      .shingling = {options.shingle_size != 0 ? options.shingle_size : usual_size, options.words,
                    options.seed},
      .count = ValuesPerRow(options) * Max(options.band_size, 1),
      .band_size = options.band_size,
      .a = options.a,
      .b = options.b};
  std::string key =
      absl::StrCat("min hash ", parameters.shingling.size, options.words ? " words " : " ",
                   parameters.count, " ", options.band_size, " ", options.seed, " ");
  for (size_t i = 0; i < options.a.size(); ++i) {
    AppendValue(key, uint64_t{options.a[i]} << 32 | options.b[i]);
  }
  if (options.a.empty()) {
    std::mt19937 engine(options.seed);
    for (int32_t i = 0; i < parameters.count; ++i) {
      parameters.a.push_back(1 + DrawUpTo((1U << 31) - 3, engine));
      parameters.b.push_back(DrawUpTo((1U << 31) - 2, engine));
    }
    parameters.shingling.seed = parameters.a.front();
  }
  parameters.a.resize(parameters.count + MinHashParameters::kPadding);
  parameters.b.resize(parameters.count + MinHashParameters::kPadding);
  return std::make_shared<MinHashStage>(std::move(parameters), std::move(key));
}

}  // namespace warpstring
