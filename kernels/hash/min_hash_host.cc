// MinHash on the CPU.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "kernels/hash/host_bytes.h"
#include "kernels/hash/min_hash.h"
#include "kernels/hash/min_hash_loops.h"
#include "kernels/hash/min_hash_stage.h"
#include "kernels/text/whitespace.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {
namespace {

static_assert(MinHashLoops::kMaxLanes <= MinHashParameters::kPadding);

int32_t CharacterBytesAt(HostBytes row, int32_t at) {
  const Utf8Sequence sequence = DecodeUtf8(row.data + at, row.size - at);
  return sequence.valid() ? sequence.bytes : 1;
}

bool IsAllAscii(const uint8_t* text, int32_t size) {
  uint8_t bits = 0;
  for (int32_t i = 0; i < size; ++i) bits |= text[i];
  return bits < 0x80;
}

// Makes one signature after another. It gives up on a row once the piece is no longer wanted.
class Signer {
 public:
  Signer(const MinHashParameters& parameters, const Piece& piece)
      : parameters_(parameters),
        shingling_(parameters.shingling),
        piece_(piece),
        least_(parameters.a.size()) {}

  // Valid until the next call.
  const uint32_t* Sign(HostBytes row) {
    if (shingling_.words) row = JoinWords(row);
    std::ranges::fill(least_, row.size == 0 ? 0 : ~0U);
    if (row.size > 0) shingling_.words ? AddWordShingles(row) : AddCharacterShingles(row);
    Lower();
    return least_.data();
  }

 private:
  static constexpr int32_t kEnoughHashes = 1024;

  void Lower() {
    if (waiting_ == 0) return;
    loops_.lower(absl::MakeSpan(hashes_.data(), waiting_), parameters_.a.data(),
                 parameters_.b.data(), parameters_.count, least_.data());
    waiting_ = 0;
  }

  // Makes room for the next hashes, and says whether to go on.
  bool Continue() {
    if (waiting_ < kEnoughHashes) return true;
    Lower();
    return piece_.wanted();
  }

  void AddShingle(HostBytes row, int32_t begin, int32_t end) {
    hashes_[waiting_++] = shingling_.HashOf(HostBytes{row.data + begin, end - begin});
  }

  void AddCharacterShingles(HostBytes row) {
    constexpr int32_t kAtOnce = MinHashLoops::kShinglesAtOnce;
    const int32_t size = shingling_.size;
    int32_t begin = 0;
    int32_t end = 0;
    for (int32_t i = 0; i < size && end < row.size; ++i) end += CharacterBytesAt(row, end);
    for (int32_t next_try = 0; Continue();) {
      if (begin >= next_try && end - begin == size && end + kAtOnce + 2 <= row.size) {
        next_try = begin + kAtOnce;
        if (IsAllAscii(row.data + begin, size + kAtOnce)) {
          loops_.hash_shingles(row.data + begin, size, shingling_.seed, &hashes_[waiting_]);
          waiting_ += kAtOnce;
          begin += kAtOnce;
          end += kAtOnce;
          continue;
        }
      }
      AddShingle(row, begin, end);
      if (end == row.size) return;
      end += CharacterBytesAt(row, end);
      begin = Min(begin + CharacterBytesAt(row, begin), end);  // Shared bytes may have changed.
    }
  }

  // The words with one space between them. Fills word_ends_.
  HostBytes JoinWords(HostBytes row) {
    if (std::ssize(joined_) <= row.size) joined_.resize(row.size + 1);
    word_ends_.clear();
    uint8_t* const joined = joined_.data();
    int32_t size = 0;
    for (int32_t at = 0; at < row.size;) {
      const int32_t word_begin = size;
      int32_t space = 0;
      for (; at < row.size; ++at) {
        space = WhitespaceAt(row.data + at, row.size - at);
        if (space != 0) break;
        joined[size++] = row.data[at];
      }
      at += space;
      if (size == word_begin) continue;
      word_ends_.push_back(size);
      joined[size++] = ' ';
    }
    return {joined, Max(size - 1, 0)};
  }

  void AddWordShingles(HostBytes joined) {
    const auto words = static_cast<int32_t>(word_ends_.size());
    // One shingle may have megabytes, so Continue alone would look too seldom.
    for (int32_t i = 0; i < shingling_.CountIn(words) && Continue() && piece_.wanted(); ++i) {
      AddShingle(joined, i == 0 ? 0 : word_ends_[i - 1] + 1,
                 word_ends_[Min(i + shingling_.size, words) - 1]);
    }
  }

  const MinHashParameters& parameters_;
  const Shingling shingling_;
  const Piece& piece_;
  const MinHashLoops loops_ = SupportedMinHashLoops().front();
  std::vector<uint32_t> least_;
  std::vector<uint8_t> joined_;
  std::vector<int32_t> word_ends_;
  int32_t waiting_ = 0;
  std::array<uint32_t, kEnoughHashes + MinHashLoops::kShinglesAtOnce> hashes_;
};

}  // namespace

void MinHashStage::RunCpu(HostRows rows, Piece& piece) const {
  limit_.Enforce(rows, piece);
  const int64_t row_bytes = parameters_.bytes_per_row();
  if (!piece.Charge(rows.count() * row_bytes)) return;
  char* output =
      ResizeColumn<char>(piece.outcome.columns[kMinHashValues], rows.count() * row_bytes);
  const int32_t bands = parameters_.bands();
  const int32_t band_size = parameters_.band_size;
  Signer signer(parameters_, piece);
  for (int32_t row = 0; row < rows.count() && piece.wanted(); ++row, output += row_bytes) {
    const uint32_t* signature =
        signer.Sign({rows.Row(row).data(), static_cast<int32_t>(rows.Row(row).size())});
    if (bands == 0) std::memcpy(output, signature, row_bytes);
    for (int32_t band = 0; band < bands; ++band) {
      StoreAligned<uint64_t>(
          output, band,
          XXH3_64bits_withSeed(signature + band * band_size, band_size * sizeof(uint32_t), band));
    }
  }
}

}  // namespace warpstring
