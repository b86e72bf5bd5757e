#include "kernels/distance/host_pair.h"

#include <algorithm>
#include <utility>

namespace warpstring {
namespace {

constexpr int32_t kBytesBetweenPairChecks = 1 << 20;

// A common start or end changes no distance. No character spans a byte that is no continuation.
void TrimCommonEnds(HostPairs::Bytes& a, HostPairs::Bytes& b) {
  const auto inside = [](HostPairs::Bytes row, size_t at) {
    return at < row.size() && IsContinuation(row[at]);
  };
  size_t start = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  while (start > 0 && (inside(a, start) || inside(b, start))) --start;
  a.remove_prefix(start);
  b.remove_prefix(start);
  size_t end = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
  while (inside(a, a.size() - end)) --end;
  a.remove_suffix(end);
  b.remove_suffix(end);
}

}  // namespace

// The pattern is taken a word at a time, and each such strip crosses the whole text.
template <typename Word, bool kInStrips>
int32_t HostPairs::Sweep(Bytes pattern, Bytes text, Word* table) {
  constexpr int kBits = 8 * sizeof(Word);
  const auto size = static_cast<int32_t>(text.size());
  if constexpr (kInStrips) carries_.assign(size, 1);
  uint8_t* const carries = carries_.data();
  int32_t rise = 0;
  int32_t length = 0;
  do {
    uint32_t symbols[kBits];
    int32_t count = 0;
    for (; count < kBits && !pattern.empty(); ++count) {
      const Symbol symbol = SymbolAt(pattern.data(), static_cast<int32_t>(pattern.size()));
      pattern.remove_prefix(symbol.bytes);
      symbols[count] = symbol.value;
      MatchEntries::ForEach(symbol.value, [&](uint32_t at) { table[at] |= Word{1} << count; });
    }
    Deltas<Word> column = {~Word{0}, 0};
    length = 0;
    for (int32_t at = 0; at < size && piece_.wanted();) {
      for (const int32_t stop = std::min(size, at + kBytesBetweenPairChecks); at < stop; ++length) {
        const auto [symbol, bytes] = SymbolAt(text.data() + at, size - at);
        at += bytes;
        const Word matches = symbol < MatchEntries::kAscii
                                 ? table[symbol]
                                 : table[MatchEntries::Low(symbol)] &
                                       table[MatchEntries::Middle(symbol)] &
                                       table[MatchEntries::High(symbol)];
        if constexpr (kInStrips) {
          const uint32_t above = carries[length];
          Deltas<Word> carry = {above & 1, above >> 1};
          AdvanceColumn<kBits>(matches, column, carry);
          carries[length] = static_cast<uint8_t>(carry.up | carry.down << 1);
        } else {
          AdvanceColumn(matches, column);
        }
      }
    }
    rise += RiseOf(column, LowOnes<Word>(count));
    for (int32_t i = 0; i < count; ++i) {
      MatchEntries::ForEach(symbols[i], [&](uint32_t at) { table[at] = 0; });
    }
  } while (kInStrips && !pattern.empty() && piece_.wanted());
  return length + rise;
}

int32_t HostPairs::Distance(Bytes a, Bytes b) {
  TrimCommonEnds(a, b);
  if (a.size() > b.size()) std::swap(a, b);
  if (a.size() <= 64) return Sweep<uint64_t, false>(a, b, narrow_table_);
  if (a.size() <= 128) return Sweep<__uint128_t, false>(a, b, wide_table_);
  return Sweep<__uint128_t, true>(a, b, wide_table_);
}

}  // namespace warpstring
