// Flags the least window of each run. Short runs are read whole. For a long one, indexes give both
// the end of its stretch and its least window in a fixed number of steps.

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/hash/position_bits.h"
#include "kernels/hash/window_select.h"

namespace warpstring {
namespace {

namespace bits = position_bits;

struct RunCandidate {
  uint64_t value;
  int32_t at;

  // The lesser, or this one on a tie.
  WS_DEVICE RunCandidate Or(const RunCandidate& later) const {
    const bool lower = later.value < value;
    return {lower ? later.value : value, lower ? later.at : at};
  }
};

// The leftmost least of values[first] to values[last].
WS_DEVICE RunCandidate ScanForLeast(const uint64_t* values, int32_t first, int32_t last) {
  RunCandidate least = {values[first], first};
  for (int32_t at = first + 1; at <= last; ++at) least = least.Or({values[at], at});
  return least;
}

// For spans from kRuns to a word's positions. Neighbouring runs have most windows in common, so a
// thread takes kRuns of them and reads those once.
template <int kRuns>
void FlagShortRunsAsync(const DeviceWindows& windows, int32_t span, uint8_t* flags,
                        Workspace& workspace) {
  ForEachAsync(
      windows.words * (bits::kPerWord / kRuns),
      [=] WS_KERNEL(int32_t thread) {
        const int32_t first = thread * kRuns;
        const int32_t word = bits::WordOf(first);
        const uint32_t present = windows.present[word] >> bits::BitOf(first) & bits::Below(kRuns);
        if (present == 0) return;
        const uint64_t next_joined = word + 1 < windows.words ? windows.joined[word + 1] : 0;
        const uint64_t stops = ~((next_joined << 32 | windows.joined[word]) >> bits::BitOf(first));
        const uint32_t starts = static_cast<uint32_t>(stops) << 1 |
                                (first == 0 || !bits::Has(windows.joined, first - 1) ? 1 : 0);

        // From each run's start to the end of the first run. Only whole runs will use it.
        const uint64_t* values = windows.values;
        RunCandidate heads[kRuns];
        heads[kRuns - 1] = ScanForLeast(values, first + kRuns - 1, first + span - 1);
        WS_UNROLL
        for (int i = kRuns - 2; i >= 0; --i)
          heads[i] = RunCandidate{values[first + i], first + i}.Or(heads[i + 1]);
        RunCandidate tail = {~uint64_t{0}, 0};
        WS_UNROLL
        for (int i = 0; i < kRuns; ++i) {
          const int32_t last = first + i + span - 1;
          if (i > 0) tail = tail.Or({values[last], last});
          const uint32_t early_stops = static_cast<uint32_t>(stops >> i) & bits::Below(span - 1);
          if (early_stops == 0) {
            flags[heads[i].Or(tail).at] = 1;
          } else if (((present & starts) >> i & 1) != 0) {
            flags[ScanForLeast(values, first + i, first + i + LowestOne(early_stops)).at] = 1;
          }
        }
      },
      workspace);
}

// A range is the end of one word, whole words, and the start of another. The values of absent
// windows are rubbish, but only reach entries that no range within a stretch looks at.
struct LongRuns {
  DeviceWindows windows;
  uint32_t* below_earlier;    // Bits for the windows below all before them in their word.
  uint32_t* not_above_later;  // And for those above none after them.
  int32_t* least_of_words;    // For each level and word: the least of 2^level words from there.
  int32_t* stop_ranks;        // For each word: how many before it have the end of a stretch.
  int32_t* stop_words;        // Those words.

  WS_DEVICE int32_t StretchLastFrom(int32_t word) const {
    const int32_t stop = stop_words[stop_ranks[word]];
    return stop * bits::kPerWord + LowestOne(~windows.joined[stop]);
  }

  WS_DEVICE int32_t Lesser(int32_t left, int32_t right) const {
    return windows.values[right] < windows.values[left] ? right : left;
  }

  WS_DEVICE int32_t* Level(int level) const {
    return least_of_words + int64_t{level} * windows.words;
  }

  WS_DEVICE int32_t Least(int32_t first, int32_t last) const {
    const int32_t head = bits::WordOf(first);
    const int32_t tail = bits::WordOf(last);
    if (head == tail) return ScanForLeast(windows.values, first, last).at;
    int32_t least = first + LowestOne(not_above_later[head] >> bits::BitOf(first));
    if (tail - head > 1) {
      const int level = bits::Highest(tail - head - 1);
      least = Lesser(least, Lesser(Level(level)[head + 1], Level(level)[tail - (1 << level)]));
    }
    const uint32_t records = below_earlier[tail] & bits::Below(bits::BitOf(last) + 1);
    return Lesser(least, tail * bits::kPerWord + bits::Highest(records));
  }

  WS_DEVICE void IndexWord(int32_t word) const {
    const uint64_t* values = windows.values + word * bits::kPerWord;
    uint32_t from_left = 1;
    uint32_t from_right = 0;
    uint64_t left_least = ~uint64_t{0};
    uint64_t right_least = ~uint64_t{0};
    WS_UNROLL
    for (int left = 0; left < bits::kPerWord; ++left) {
      const int right = bits::kPerWord - 1 - left;
      if (values[left] < left_least) from_left |= 1U << left;
      if (values[right] <= right_least) from_right |= 1U << right;
      left_least = Min(left_least, values[left]);
      right_least = Min(right_least, values[right]);
    }
    below_earlier[word] = from_left;
    not_above_later[word] = from_right;
    least_of_words[word] = word * bits::kPerWord + LowestOne(from_right);
    stop_ranks[word] = windows.joined[word] != ~0U;
  }
};

LongRuns IndexLongRunsAsync(const DeviceWindows& windows, int32_t span, Workspace& workspace) {
  const int32_t words = windows.words;
  const int levels = bits::Highest(Min(span / bits::kPerWord, words)) + 1;
  const LongRuns runs = {.windows = windows,
                         .below_earlier = workspace.Allocate<uint32_t>(words),
                         .not_above_later = workspace.Allocate<uint32_t>(words),
                         .least_of_words = workspace.Allocate<int32_t>(int64_t{levels} * words),
                         .stop_ranks = workspace.Allocate<int32_t>(words + 1),
                         .stop_words = workspace.Allocate<int32_t>(words)};
  ForEachAsync(words, [=] WS_KERNEL(int32_t word) { runs.IndexWord(word); }, workspace);
  PrefixSumAsync(runs.stop_ranks, words, workspace);
  ForEachAsync(
      words,
      [=] WS_KERNEL(int32_t word) {
        if (windows.joined[word] != ~0U) runs.stop_words[runs.stop_ranks[word]] = word;
      },
      workspace);
  for (int level = 1; level < levels; ++level) {
    ForEachAsync(
        words - (1 << level) + 1,
        [=] WS_KERNEL(int32_t word) {
          const int32_t* below = runs.Level(level - 1) + word;
          runs.Level(level)[word] = runs.Lesser(below[0], below[1 << (level - 1)]);
        },
        workspace);
  }
  return runs;
}

void FlagLongRunsAsync(const LongRuns& runs, int32_t span, uint8_t* flags, Workspace& workspace) {
  ForEachAsync(
      runs.windows.words * bits::kPerWord,
      [=] WS_KERNEL(int32_t first) {
        const uint32_t* joined = runs.windows.joined;
        if (!bits::Has(runs.windows.present, first)) return;
        const int32_t word = bits::WordOf(first);
        const uint32_t stops = ~joined[word] >> bits::BitOf(first);
        const int32_t after =
            stops != 0 ? LowestOne(stops) : runs.StretchLastFrom(word + 1) - first;
        // Only the first window of a stretch starts a run that is cut short.
        if (after < span - 1 && first > 0 && bits::Has(joined, first - 1)) return;
        const int32_t least = runs.Least(first, first + Min(after, span - 1));
        // Looking first keeps the threads of a long run from queueing at one address.
        if (flags[least] == 0) flags[least] = 1;
      },
      workspace);
}

}  // namespace

const uint8_t* FlagMinimizersAsync(const DeviceWindows& windows, int32_t span,
                                   Workspace& workspace) {
  auto* flags = workspace.AllocateFilled<uint8_t>(windows.words * bits::kPerWord, 0);
  if (span < 4) {
    FlagShortRunsAsync<2>(windows, span, flags, workspace);
  } else if (span <= bits::kPerWord) {
    FlagShortRunsAsync<4>(windows, span, flags, workspace);
  } else {
    FlagLongRunsAsync(IndexLongRunsAsync(windows, span, workspace), span, flags, workspace);
  }
  return flags;
}

}  // namespace warpstring
