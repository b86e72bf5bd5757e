#include "kernels/hash/row_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>
#include <limits>
#include <memory>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/hash/murmur3.h"

namespace warpstring {
namespace {

struct HostBytes {
  const uint8_t* data;
  int32_t size;

  uint32_t Read8(int32_t at) const { return data[at]; }
  uint32_t Read32(int32_t at) const {
    uint32_t word = 0;
    std::memcpy(&word, data + at, sizeof(word));
    return word;
  }
};

template <typename Hash>
void HashEachRow(const HostRows& rows, uint64_t* values, Hash hash) {
  const uint8_t* data = rows.data();
  const absl::Span<const int32_t> offsets = rows.offsets();
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    values[row] = hash(HostBytes{data + offsets[row], offsets[row + 1] - offsets[row]});
  }
}

}  // namespace

Xxh3Secrets MakeXxh3Secrets(uint64_t seed) {
  Xxh3Secrets secrets = {};
  XXH3_generateSecret_fromSeed(secrets.standard.words, 0);
  XXH3_generateSecret_fromSeed(secrets.seeded.words, seed);
  return secrets;
}

std::string RowHashStage::Key() const {
  return absl::StrCat("hash ", static_cast<int>(algorithm_), " ", seed_);
}

absl::Span<const ColumnKind> RowHashStage::layout() const {
  static constexpr ColumnKind kLayout[] = {ColumnKind::kPlain};
  return kLayout;
}

void RowHashStage::RunCpu(HostRows rows, Piece& piece) const {
  if (!piece.Charge(rows.count() * int64_t{sizeof(uint64_t)})) return;
  auto* values = ResizeColumn<uint64_t>(piece.outcome.columns[kHashValues], rows.count());
  const uint64_t seed = seed_;
  switch (algorithm_) {
    case HashAlgorithm::kXxh3:
      HashEachRow(rows, values,
                  [seed](HostBytes row) { return XXH3_64bits_withSeed(row.data, row.size, seed); });
      break;
    case HashAlgorithm::kXxh64:
      HashEachRow(rows, values, [seed](HostBytes row) { return XXH64(row.data, row.size, seed); });
      break;
    case HashAlgorithm::kMurmur3:
      HashEachRow(rows, values, [seed](HostBytes row) { return Murmur3(row, seed); });
      break;
  }
}

absl::StatusOr<StagePtr> MakeRowHash(HashAlgorithm algorithm, uint64_t seed) {
  if (algorithm == HashAlgorithm::kMurmur3 && seed > std::numeric_limits<uint32_t>::max()) {
    return InvalidArgument(absl::StrCat("Murmur3 takes a seed of 32 bits, and ", seed, " is wider"),
                           {.reason = "BAD_SEED", .field = "seed"});
  }
  return std::make_shared<RowHashStage>(algorithm, seed);
}

}  // namespace warpstring
