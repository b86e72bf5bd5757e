#include "kernels/hash/row_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/hash/murmur3.h"
#include "kernels/hash/xxh3_wide.h"
#include "kernels/pipeline/host_lines.h"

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

uint64_t LongXxh3(const void* data, size_t size, const void* secret) {
  return XXH3_64bits_withSecret(data, size, secret, XXH3_SECRET_DEFAULT_SIZE);
}

auto WidestLongXxh3() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return LongXxh3Avx512;
  if (__builtin_cpu_supports("avx2")) return LongXxh3Avx2;
#endif
  return LongXxh3;
}

// Which of XXH3's paths a size takes. The last stands for all the longer ones.
constexpr int kXxh3Paths = 7;
constexpr auto kXxh3PathBySize = [] {
  std::array<uint8_t, 98> paths = {};
  for (const size_t first : {4, 9, 17, 33, 65, 97}) {
    for (size_t size = first; size < paths.size(); ++size) ++paths[size];
  }
  return paths;
}();

// Hashes `count` rows into `values`, where row_at(index) gives HostBytes.
class RowHasher {
 public:
  RowHasher(HashAlgorithm algorithm, uint64_t seed) : algorithm_(algorithm), seed_(seed) {
    if (algorithm == HashAlgorithm::kXxh3) XXH3_generateSecret_fromSeed(secret_, seed);
  }

  template <typename RowAt>
  [[gnu::flatten]] void Hash(size_t count, RowAt row_at, uint64_t* __restrict values) const {
    switch (algorithm_) {
      case HashAlgorithm::kXxh3:
        // The usual seed, as a constant, saves an addition for every word of the secret.
        return seed_ == 0 ? Xxh3(count, row_at, 0, values) : Xxh3(count, row_at, seed_, values);
      case HashAlgorithm::kXxh64:
        for (size_t i = 0; i < count; ++i) values[i] = XXH64(row_at(i).data, row_at(i).size, seed_);
        return;
      case HashAlgorithm::kMurmur3:
        for (size_t i = 0; i < count; ++i) values[i] = Murmur3(row_at(i), seed_);
        return;
      default:
        return;
    }
  }

 private:
  // On short rows of mixed sizes, mispredicting the path takes longer than hashing. So each batch
  // of rows is grouped by path first.
  template <typename RowAt>
  void Xxh3(size_t count, RowAt row_at, uint64_t seed, uint64_t* __restrict values) const {
    constexpr size_t kBatchRows = 255;
    for (size_t first = 0; first < count; first += kBatchRows) {
      uint16_t groups[kXxh3Paths][kBatchRows];
      uint64_t group_sizes = 0;  // A byte each: counters in memory would wait for one another.
      const auto size_of = [&](int path) { return group_sizes >> (8 * path) & 255; };
      for (size_t i = 0; i < std::min(kBatchRows, count - first); ++i) {
        const size_t size = row_at(first + i).size;
        const uint8_t path = kXxh3PathBySize[std::min(size, kXxh3PathBySize.size() - 1)];
        groups[path][size_of(path)] = i;
        group_sizes += uint64_t{1} << (8 * path);
      }
#pragma GCC unroll 7  // Each path gets branches of its own, which then always go the same way.
      for (int path = 0; path < kXxh3Paths; ++path) {
        for (const uint16_t i : absl::MakeSpan(groups[path], size_of(path))) {
          const HostBytes row = row_at(first + i);
          const size_t size = row.size;
          values[first + i] = size > XXH3_MIDSIZE_MAX ? long_xxh3_(row.data, size, secret_)
                                                      : XXH3_64bits_withSeed(row.data, size, seed);
        }
      }
    }
  }

  alignas(64) uint8_t secret_[XXH3_SECRET_DEFAULT_SIZE] = {};
  HashAlgorithm algorithm_;
  uint64_t seed_;
  decltype(&LongXxh3) long_xxh3_ = WidestLongXxh3();
};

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
  const auto row_at = [data = rows.data(), offsets = rows.offsets().data()](size_t row) {
    return HostBytes{data + offsets[row], offsets[row + 1] - offsets[row]};
  };
  RowHasher(algorithm_, seed_).Hash(rows.count(), row_at, values);
}

void RowHashStage::RunCpuOnInput(Piece& piece) const {
  if (piece.input.form() != Input::Form::kLines) return Stage::RunCpuOnInput(piece);
  // The lines are not counted first, so the reply is charged as it grows. All threads share the
  // budget behind that, so small amounts are charged together.
  constexpr int64_t kChargeEveryBytes = 64 << 10;
  constexpr size_t kUsualLineBytes = 32;
  const std::string_view text = piece.input.data();
  Column& column = piece.outcome.columns[kHashValues];
  column.reserve(
      std::min<size_t>(text.size() / kUsualLineBytes * sizeof(uint64_t), kChargeEveryBytes));
  int64_t uncharged = 0;
  const RowHasher hasher(algorithm_, seed_);
  for (LineFinder finder(text); !finder.done();) {
    const absl::Span<const Line> lines = finder.Next();
    piece.outcome.row_count += std::ssize(lines);
    uncharged += std::ssize(lines) * int64_t{sizeof(uint64_t)};
    if (uncharged >= kChargeEveryBytes || finder.done()) piece.Charge(std::exchange(uncharged, 0));
    if (!piece.live()) continue;
    const auto line_at = [data = reinterpret_cast<const uint8_t*>(text.data()), lines](size_t i) {
      return HostBytes{data + lines[i].begin, lines[i].size};
    };
    uint64_t values[LineFinder::kMaxLines];
    hasher.Hash(lines.size(), line_at, values);
    column.append(reinterpret_cast<const char*>(values), lines.size() * sizeof(uint64_t));
  }
}

absl::StatusOr<StagePtr> MakeRowHash(HashAlgorithm algorithm, uint64_t seed, std::string_view key) {
  if (algorithm > HashAlgorithm::kMurmur3 || !key.empty())
    return absl::UnimplementedError("algorithm");
  if (algorithm == HashAlgorithm::kMurmur3 && seed > std::numeric_limits<uint32_t>::max()) {
    return InvalidArgument(absl::StrCat("Murmur3 takes a seed of 32 bits, and ", seed, " is wider"),
                           {.reason = "BAD_SEED", .field = "seed"});
  }
  return std::make_shared<RowHashStage>(algorithm, seed);
}

}  // namespace warpstring
