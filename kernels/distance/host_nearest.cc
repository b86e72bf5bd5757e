#include "kernels/distance/host_nearest.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/distance/host_pair.h"
#include "kernels/distance/myers.h"

namespace warpstring {
namespace {

// Rows are sorted by length this many at a time, so that those in one vector are alike.
constexpr int32_t kHostChunkRows = 1024;
// A longer row's match table would leave the cache, so it is compared pair by pair.
constexpr int32_t kLongestInVectors = 4096;
constexpr int64_t kWordsBetweenScanChecks = 1 << 18;
constexpr int64_t kEntriesBetweenCharges = 4096;

// A row, and its best candidates so far.
struct HostQuery {
  absl::Span<const uint8_t> bytes;
  int32_t length = 0;          // In characters.
  int32_t limit = 0;           // A later candidate counts only if it is nearer than this.
  std::vector<uint64_t> best;  // A heap of distance << 32 | candidate.
};

// One piece's search.
class HostChoice {
 public:
  HostChoice(const Candidates& candidates, int32_t top_k, Piece& piece)
      : candidates_(candidates), top_k_(top_k), piece_(piece) {}

  const Candidates& candidates() const { return candidates_; }
  bool live() const { return piece_.live(); }

  // Candidates come in order, and the distance is below the query's limit.
  void Keep(HostQuery& query, uint64_t distance, int32_t candidate) {
    std::vector<uint64_t>& best = query.best;
    if (std::ssize(best) == top_k_) {
      std::ranges::pop_heap(best);
      best.pop_back();
    } else if (++uncharged_ == kEntriesBetweenCharges) {
      Charge();
    }
    best.push_back(distance << 32 | static_cast<uint32_t>(candidate));
    std::ranges::push_heap(best);
    if (std::ssize(best) == top_k_) query.limit = static_cast<int32_t>(best.front() >> 32);
  }

  // A heap never shrinks, so whatever it gains will be in the reply.
  bool Charge() { return piece_.Charge(std::exchange(uncharged_, 0) * 3 * 4); }

 private:
  const Candidates& candidates_;
  int32_t top_k_;
  Piece& piece_;
  int64_t uncharged_ = 0;
};

template <typename Word, int kBytes>
struct WordVector {
  using Type [[gnu::vector_size(kBytes)]] = Word;
};

// Queries that cross the candidates together, each in one lane of a vector.
template <typename Word, int kBytes>
class LaneGroup {
 public:
  static constexpr int kLanes = kBytes / sizeof(Word);
  static constexpr int kBits = 8 * sizeof(Word);

  // The queries are sorted by length.
  explicit LaneGroup(absl::Span<HostQuery* const> queries)
      : queries_(queries),
        words_(std::max(DivideUp(queries.back()->length, kBits), 1)),
        table_(MatchEntries::kAll * words_),
        masks_(words_),
        columns_(2 * words_) {
    for (size_t lane = 0; lane < queries.size(); ++lane) {
      const HostQuery& query = *queries[lane];
      absl::Span<const uint8_t> rest = query.bytes;
      for (int32_t at = 0; at < query.length && !rest.empty(); ++at) {
        const Symbol symbol = SymbolAt(rest.data(), static_cast<int32_t>(rest.size()));
        rest.remove_prefix(symbol.bytes);
        const Word bit = Word{1} << (at % kBits);
        masks_[at / kBits].lanes[lane] |= bit;
        MatchEntries::ForEach(symbol.value, [&](uint32_t entry) {
          table_[entry * words_ + at / kBits].lanes[lane] |= bit;
        });
      }
    }
    ReadLimits();
  }

  [[gnu::always_inline]] void Scan(HostChoice& choice) {
    const RowTable& rows = choice.candidates().rows;
    const int most_bytes_shift = choice.candidates().ascii ? 0 : 2;
    int64_t unchecked = 0;
    for (int32_t row = 0; row < rows.count(); ++row) {
      const absl::Span<const uint8_t> text = rows.Row(row);
      const int64_t size = std::ssize(text);
      unchecked += (size + 1) * words_;
      if (unchecked > kWordsBetweenScanChecks) {
        if (!choice.live()) return;
        unchecked = 0;
      }
      if (size <= too_short_ || size >> most_bytes_shift >= too_long_) continue;
      Bits distances;
      if (words_ == 1) {
        MeasureShort(text, distances);
      } else {
        MeasureLong(text, distances);
      }
      Bits limits;
      Load(limits_, limits);
      if (!AnyNegative(distances - limits)) continue;
      Slot found;
      Store(distances, found);
      Offer(found, row, choice);
    }
  }

 private:
  using Bits = typename WordVector<Word, kBytes>::Type;

  // Vectors lie in memory as this, whose layout does not depend on the instruction set.
  struct alignas(kBytes) Slot {
    Word lanes[kLanes];
  };

  static void Load(const Slot& slot, Bits& bits) { std::memcpy(&bits, &slot, kBytes); }
  static void Store(const Bits& bits, Slot& slot) { std::memcpy(&slot, &bits, kBytes); }

  static bool AnyNegative(const Bits& values) {
    const Bits signs = values >> (kBits - 1);
    uint64_t parts[kBytes / 8];
    std::memcpy(parts, &signs, kBytes);
    uint64_t any = 0;
    for (const uint64_t part : parts) any |= part;
    return any != 0;
  }

  // Few processors count the bits of a vector's lanes, so this adds them up by halves.
  static void AddOnes(const Bits& bits, Bits& sums) {
    constexpr Word kAll = ~Word{0};
    Bits count = bits - (bits >> 1 & kAll / 3);
    count = (count & kAll / 5) + (count >> 2 & kAll / 5);
    count = (count + (count >> 4)) & kAll / 17;
    for (int shift = 8; shift < kBits; shift *= 2) count += count >> shift;
    sums += count & 0x7f;
  }

  void AddRise(const Bits& up, const Bits& down, int32_t word, Bits& distances) const {
    Bits mask;
    Load(masks_[word], mask);
    Bits falls = {};
    AddOnes(up & mask, distances);
    AddOnes(down & mask, falls);
    distances -= falls;
  }

  static void Match(const Slot* table, int32_t words, uint32_t symbol, Bits& matches) {
    if (symbol < MatchEntries::kAscii) [[likely]] {
      Load(table[symbol * words], matches);
      return;
    }
    Bits middle;
    Bits high;
    Load(table[MatchEntries::Low(symbol) * words], matches);
    Load(table[MatchEntries::Middle(symbol) * words], middle);
    Load(table[MatchEntries::High(symbol) * words], high);
    matches &= middle & high;
  }

  void MeasureShort(absl::Span<const uint8_t> text, Bits& distances) const {
    const Slot* table = table_.data();
    Deltas<Bits> column = {~Bits{}, Bits{}};
    Word length = 0;
    for (const uint8_t* at = text.begin(); at < text.end(); ++length) {
      const Symbol symbol = SymbolAt(at, static_cast<int32_t>(text.end() - at));
      at += symbol.bytes;
      Bits matches;
      Match(table, 1, symbol.value, matches);
      AdvanceColumn(matches, column);
    }
    distances = Bits{} + length;
    AddRise(column.up, column.down, 0, distances);
  }

  void MeasureLong(absl::Span<const uint8_t> text, Bits& distances) {
    const Slot* table = table_.data();
    const int32_t words = words_;
    Slot* ups = columns_.data();
    Slot* downs = ups + words;
    std::memset(ups, 0xff, words * sizeof(Slot));
    std::memset(downs, 0, words * sizeof(Slot));
    Deltas<Bits> column;
    Word length = 0;
    for (const uint8_t* at = text.begin(); at < text.end(); ++length) {
      const Symbol symbol = SymbolAt(at, static_cast<int32_t>(text.end() - at));
      at += symbol.bytes;
      Deltas<Bits> carry = {Bits{} + 1, Bits{}};
      for (int32_t word = 0; word < words; ++word) {
        Bits matches;
        Match(table + word, words, symbol.value, matches);
        Load(ups[word], column.up);
        Load(downs[word], column.down);
        AdvanceColumn<kBits>(matches, column, carry);
        Store(column.up, ups[word]);
        Store(column.down, downs[word]);
      }
    }
    distances = Bits{} + length;
    for (int32_t word = 0; word < words; ++word) {
      Load(ups[word], column.up);
      Load(downs[word], column.down);
      AddRise(column.up, column.down, word, distances);
    }
  }

  [[gnu::noinline]] void Offer(const Slot& distances, int32_t row, HostChoice& choice) {
    for (size_t lane = 0; lane < queries_.size(); ++lane) {
      const Word distance = distances.lanes[lane];
      if (distance < limits_.lanes[lane]) choice.Keep(*queries_[lane], distance, row);
    }
    ReadLimits();
  }

  // A distance is at least the difference of the lengths.
  void ReadLimits() {
    too_short_ = queries_.front()->length;
    too_long_ = 0;
    for (size_t lane = 0; lane < queries_.size(); ++lane) {
      const HostQuery& query = *queries_[lane];
      limits_.lanes[lane] = query.limit;
      too_short_ = std::min(too_short_, query.length - query.limit);
      too_long_ = std::max(too_long_, query.length + query.limit);
    }
  }

  Slot limits_ = {};
  absl::Span<HostQuery* const> queries_;
  int32_t words_;
  std::vector<Slot> table_;  // By entry, then by word.
  std::vector<Slot> masks_;
  std::vector<Slot> columns_;
  int32_t too_short_ = 0;
  int32_t too_long_ = 0;
};

template <typename Word, int kBytes>
[[gnu::always_inline]] inline size_t ScanFirst(absl::Span<HostQuery* const> queries,
                                               HostChoice& choice) {
  const auto group = queries.subspan(0, LaneGroup<Word, kBytes>::kLanes);
  LaneGroup<Word, kBytes>(group).Scan(choice);
  return group.size();
}

template <int kBytes>
[[gnu::always_inline]] inline void ScanInVectors(absl::Span<HostQuery* const> queries,
                                                 HostChoice& choice) {
  while (!queries.empty() && choice.live()) {
    const HostQuery* last = queries.subspan(0, kBytes / sizeof(uint32_t)).back();
    queries.remove_prefix(last->length <= 32 ? ScanFirst<uint32_t, kBytes>(queries, choice)
                                             : ScanFirst<uint64_t, kBytes>(queries, choice));
  }
}

[[gnu::flatten]] void ScanIn16Bytes(absl::Span<HostQuery* const> queries, HostChoice& choice) {
  ScanInVectors<16>(queries, choice);
}

#ifdef __x86_64__
[[gnu::flatten, gnu::target("avx2")]] void ScanIn32Bytes(absl::Span<HostQuery* const> queries,
                                                         HostChoice& choice) {
  ScanInVectors<32>(queries, choice);
}

[[gnu::flatten, gnu::target("avx512f")]] void ScanIn64Bytes(absl::Span<HostQuery* const> queries,
                                                            HostChoice& choice) {
  ScanInVectors<64>(queries, choice);
}
#endif

auto ScanForWidth([[maybe_unused]] int vector_bytes) {
#ifdef __x86_64__
  if (vector_bytes == 64) return &ScanIn64Bytes;
  if (vector_bytes == 32) return &ScanIn32Bytes;
#endif
  return &ScanIn16Bytes;
}

void ScanByPairs(HostQuery& query, const Piece& piece, HostChoice& choice) {
  HostPairs pairs(piece);
  const RowTable& rows = choice.candidates().rows;
  for (int32_t row = 0; row < rows.count() && choice.live(); ++row) {
    if (query.length - rows.Size(row) >= query.limit) continue;
    const int32_t distance = pairs.Distance(query.bytes, rows.Row(row));
    if (distance < query.limit) choice.Keep(query, distance, row);
  }
}

int32_t CountSymbols(absl::Span<const uint8_t> bytes) {
  int32_t count = 0;
  for (; !bytes.empty(); ++count) {
    bytes.remove_prefix(SymbolAt(bytes.data(), static_cast<int32_t>(bytes.size())).bytes);
  }
  return count;
}

}  // namespace

int WidestVectorBytes() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return 64;
  if (__builtin_cpu_supports("avx2")) return 32;
#endif
  return 16;
}

void FindNearestOnHost(const HostRows& rows, const Candidates& candidates,
                       const NearestOptions& options, int vector_bytes, Piece& piece) {
  constexpr auto kFurthest = static_cast<int32_t>(kMaxBufferBytes);
  const int32_t limit = std::min(options.max_distance.value_or(kFurthest), kFurthest) + 1;
  HostChoice choice(candidates, options.top_k, piece);
  std::vector<HostQuery> queries;
  std::vector<HostQuery*> in_vectors;
  for (int32_t first = 0; first < rows.count(); first += kHostChunkRows) {
    queries.resize(std::min(kHostChunkRows, rows.count() - first));
    in_vectors.clear();
    for (int32_t i = 0; i < std::ssize(queries); ++i) {
      HostQuery& query = queries[i];
      query.bytes = rows.Row(first + i);
      query.length = CountSymbols(query.bytes);
      query.limit = limit;
      query.best.clear();
      if (query.length <= kLongestInVectors) {
        in_vectors.push_back(&query);
      } else {
        ScanByPairs(query, piece, choice);
      }
    }
    std::ranges::sort(in_vectors, {}, &HostQuery::length);
    ScanForWidth(vector_bytes)(in_vectors, choice);
    if (!choice.Charge()) return;
    Columns& columns = piece.outcome.columns;
    for (int32_t i = 0; i < std::ssize(queries); ++i) {
      std::ranges::sort_heap(queries[i].best);
      for (const uint64_t entry : queries[i].best) {
        AppendValue<uint32_t>(columns[kNearestRows], first + i);
        AppendValue(columns[kNearestCandidates], static_cast<uint32_t>(entry));
        AppendValue(columns[kNearestDistances], static_cast<uint32_t>(entry >> 32));
      }
    }
  }
}

}  // namespace warpstring
