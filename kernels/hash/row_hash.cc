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
#include "kernels/hash/crc32c.h"
#include "kernels/hash/host_bytes.h"
#include "kernels/hash/murmur3.h"
#include "kernels/hash/xxh3_wide.h"
#include "kernels/pipeline/host_lines.h"

namespace warpstring {
namespace {

uint64_t LongXxh3(const void* data, size_t size, const void* secret) {
  if (secret == nullptr) return XXH3_64bits(data, size);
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
  RowHasher(HashAlgorithm algorithm, uint64_t seed, const HmacKey& key)
      : algorithm_(algorithm), seed_(seed), key_(key) {
    if (algorithm == HashAlgorithm::kXxh3) XXH3_generateSecret_fromSeed(secret_, seed);
  }

  template <typename RowAt>
  [[gnu::flatten]] void Hash(size_t count, RowAt row_at, uint64_t* __restrict values) const {
    const auto digest = [&](size_t i) {
      return reinterpret_cast<uint8_t*>(values) + i * DigestBytes(algorithm_);
    };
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
      case HashAlgorithm::kMurmur3x128:
        for (size_t i = 0; i < count; ++i) {
          const Murmur3Pair pair = Murmur3x128(row_at(i), seed_);
          values[2 * i] = pair.first;
          values[2 * i + 1] = pair.second;
        }
        return;
      case HashAlgorithm::kSparkMurmur3:
        for (size_t i = 0; i < count; ++i) values[i] = SparkMurmur3(row_at(i), seed_);
        return;
      case HashAlgorithm::kCrc32c:
        for (size_t i = 0; i < count; i += 2) {
          const size_t next = std::min(i + 1, count - 1);
          const std::array<uint32_t, 2> pair = HostCrc32c(row_at(i), row_at(next));
          values[i] = pair[0];
          values[next] = pair[1];
        }
        return;
      case HashAlgorithm::kMd5:
        for (size_t i = 0; i < count; ++i) HostMd5(row_at(i), digest(i));
        return;
      case HashAlgorithm::kSha256:
        for (size_t i = 0; i < count; ++i) HostSha256(row_at(i), digest(i));
        return;
      case HashAlgorithm::kHmacSha256:
        for (size_t i = 0; i < count; ++i) HostHmacSha256(key_, row_at(i), digest(i));
        return;
    }
  }

 private:
  // On short rows of mixed sizes, mispredicting the path takes longer than hashing. So each batch
  // of rows is grouped by path first.
  template <typename RowAt>
  void Xxh3(size_t count, RowAt row_at, uint64_t seed, uint64_t* __restrict values) const {
    constexpr size_t kBatchRows = 255;
    const uint8_t* const secret = seed == 0 ? nullptr : secret_;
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
          values[first + i] = size > XXH3_MIDSIZE_MAX ? long_xxh3_(row.data, size, secret)
                                                      : XXH3_64bits_withSeed(row.data, size, seed);
        }
      }
    }
  }

  alignas(64) uint8_t secret_[XXH3_SECRET_DEFAULT_SIZE] = {};
  HashAlgorithm algorithm_;
  uint64_t seed_;
  const HmacKey& key_;
  decltype(&LongXxh3) long_xxh3_ = WidestLongXxh3();
};

absl::Status CheckSeed(HashAlgorithm algorithm, uint64_t seed) {
  const ErrorContext context = {.reason = "BAD_SEED", .field = "seed"};
  switch (algorithm) {
    case HashAlgorithm::kXxh3:
    case HashAlgorithm::kXxh64:
      return absl::OkStatus();
    case HashAlgorithm::kMurmur3:
    case HashAlgorithm::kMurmur3x128:
    case HashAlgorithm::kSparkMurmur3:
      if (seed <= std::numeric_limits<uint32_t>::max()) return absl::OkStatus();
      return InvalidArgument(
          absl::StrCat("Murmur3 takes a seed of 32 bits, and ", seed, " is wider"), context);
    default:
      if (seed == 0) return absl::OkStatus();
      return InvalidArgument("this algorithm takes no seed; only xxHash and Murmur3 do", context);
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
  if (algorithm_ == HashAlgorithm::kHmacSha256) return absl::StrCat("hmac ", FingerprintOf(key_));
  return absl::StrCat("hash ", static_cast<int>(algorithm_), " ", seed_);
}

absl::Span<const ColumnKind> RowHashStage::layout() const {
  static constexpr ColumnKind kLayout[] = {ColumnKind::kPlain};
  return kLayout;
}

void RowHashStage::RunCpu(HostRows rows, Piece& piece) const {
  const int64_t bytes = rows.count() * bytes_per_row();
  if (!piece.Charge(bytes)) return;
  auto* values =
      ResizeColumn<uint64_t>(piece.outcome.columns[kHashValues], bytes / sizeof(uint64_t));
  const auto row_at = [data = rows.data(), offsets = rows.offsets().data()](size_t row) {
    return HostBytes{data + offsets[row], offsets[row + 1] - offsets[row]};
  };
  RowHasher(algorithm_, seed_, key_).Hash(rows.count(), row_at, values);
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
      std::min<size_t>(text.size() / kUsualLineBytes * bytes_per_row(), kChargeEveryBytes));
  int64_t uncharged = 0;
  const RowHasher hasher(algorithm_, seed_, key_);
  for (LineFinder finder(text); !finder.done();) {
    const absl::Span<const Line> lines = finder.Next();
    piece.outcome.row_count += std::ssize(lines);
    uncharged += std::ssize(lines) * bytes_per_row();
    if (uncharged >= kChargeEveryBytes || finder.done()) piece.Charge(std::exchange(uncharged, 0));
    if (!piece.live()) continue;
    const auto line_at = [data = reinterpret_cast<const uint8_t*>(text.data()), lines](size_t i) {
      return HostBytes{data + lines[i].begin, lines[i].size};
    };
    uint64_t values[LineFinder::kMaxLines * DigestBytes(HashAlgorithm::kSha256) / sizeof(uint64_t)];
    hasher.Hash(lines.size(), line_at, values);
    column.append(reinterpret_cast<const char*>(values), lines.size() * bytes_per_row());
  }
}

absl::StatusOr<StagePtr> MakeRowHash(HashAlgorithm algorithm, uint64_t seed, std::string_view key) {
  WS_RETURN_IF_ERROR(CheckSeed(algorithm, seed));
  const bool keyed = algorithm == HashAlgorithm::kHmacSha256;
  if (keyed == key.empty()) {
    return InvalidArgument(keyed ? "HMAC-SHA256 needs a key" : "only HMAC-SHA256 takes a key",
                           {.reason = "BAD_KEY", .field = "key"});
  }
  return std::make_shared<RowHashStage>(algorithm, seed, keyed ? MakeHmacKey(key) : HmacKey{});
}

}  // namespace warpstring
