#include "kernels/search/host_scan.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>

namespace warpstring {
namespace {

// Each step of an automaton waits for the load before it, which in a large set misses the cache.
// So several stretches of a window are walked in turn, and each prefetches for its next turn.
constexpr int kLanes = 16;
// A little under a power of two, so that the lanes do not fall into the same cache sets.
constexpr int32_t kMinWindowBytes = kLanes * 1000;
constexpr int32_t kGroupStates = 64;

// A step that has been prefetched but not yet taken.
template <bool kAllDense>
class PendingStep {
 public:
  void Prepare(const Automaton& automaton, uint32_t state, uint8_t byte_class) {
    state_ = state & ~Automaton::kHit;
    byte_class_ = byte_class;
    if (state_ < automaton.dense_states) {
      __builtin_prefetch(automaton.dense + (state_ * automaton.stride + byte_class));
    } else {
      __builtin_prefetch(automaton.sparse + (state_ - automaton.dense_states));
    }
  }

  uint32_t Take(const Automaton& automaton) const {
    return automaton.Next<false>(state_, byte_class_);
  }

 private:
  uint32_t state_ = 0;
  uint8_t byte_class_ = 0;
};

template <>
class PendingStep<true> {
 public:
  void Prepare(const Automaton& automaton, uint32_t state, uint8_t byte_class) {
    entry_ = automaton.dense + (state * automaton.stride + byte_class);
    __builtin_prefetch(entry_);
  }

  uint32_t Take(const Automaton& /*automaton*/) const { return *entry_; }

 private:
  const uint32_t* entry_ = nullptr;
};

// A bit for each of kGroupStates states that has kHit.
uint64_t HitMask(const uint32_t* states) {
  uint64_t mask = 0;
#ifdef __SSE2__
  const auto* quads = reinterpret_cast<const __m128i*>(states);
  for (int32_t i = 0; i < kGroupStates; i += 16, quads += 4) {
    // Packing saturates, which keeps the sign.
    const __m128i low = _mm_packs_epi32(_mm_loadu_si128(quads), _mm_loadu_si128(quads + 1));
    const __m128i high = _mm_packs_epi32(_mm_loadu_si128(quads + 2), _mm_loadu_si128(quads + 3));
    mask |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_packs_epi16(low, high))) << i;
  }
#else
  for (int32_t i = 0; i < kGroupStates; ++i) mask |= uint64_t{states[i] / Automaton::kHit} << i;
#endif
  return mask;
}

}  // namespace

HostScanner::HostScanner(const LiteralSet& set, const HostRows& rows)
    : set_(set),
      rows_(rows),
      automaton_(set.View(set.table()->data())),
      window_bytes_(
          std::min(rows.bytes(), std::max(kMinWindowBytes, kLanes * 15 * set.max_length()))),
      states_(std::make_unique_for_overwrite<uint32_t[]>(window_bytes_ + kGroupStates)) {}

void HostScanner::MarkRowEdges(int32_t begin, int32_t end) {
  edges_begin_ = begin;
  keep_.assign(end - begin, -1);
  // Read backwards, a row is entered at the byte before the next one's offset.
  const int32_t before = automaton_.backwards ? 1 : 0;
  const absl::Span<const int32_t> offsets = rows_.offsets();
  for (const auto* offset = std::ranges::lower_bound(offsets, begin + before);
       offset != offsets.end() && *offset - before < end; ++offset) {
    keep_[*offset - before - begin] = 0;
  }
}

template <int kStep, bool kAllDense>
void HostScanner::FindStates(int32_t begin, int32_t end) {
  const Automaton automaton = automaton_;
  const uint8_t* classes = set_.classes().values;
  // All three are indexed from the window's start.
  const uint8_t* data = rows_.data() + begin;
  const int8_t* keep = keep_.data() + (begin - edges_begin_);
  uint32_t* __restrict states = states_.get();
  const auto advance = [=](uint32_t state, int64_t at) {
    return automaton.Next<kAllDense>(state & keep[at], classes[data[at]]);
  };
  // No state depends on more than the last max_length bytes.
  const auto warm_up = [&](int64_t first) {
    const int64_t available = kStep > 0 ? begin + first : rows_.bytes() - 1 - (begin + first);
    uint32_t state = Automaton::kRoot;
    for (int64_t left = std::min<int64_t>(set_.max_length(), available); left > 0; --left) {
      state = advance(state, first - kStep * left);
    }
    return state;
  };

  const int64_t size = end - begin;
  const int64_t first = kStep > 0 ? 0 : size - 1;
  // The last lane looks one byte past its stretch, so that byte is left for the serial end.
  const int64_t stretch = (size - 1) / kLanes >= set_.max_length() ? (size - 1) / kLanes : 0;
  uint32_t state = Automaton::kRoot;
  if (stretch == 0) {
    state = warm_up(first);
  } else {
    const int64_t last_byte = rows_.bytes() - 1 - begin;
    PendingStep<kAllDense> lanes[kLanes];
    const auto prepare = [=](PendingStep<kAllDense>& lane, uint32_t from, int64_t at) {
      lane.Prepare(automaton, from & keep[at], classes[data[at]]);
    };
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t at = first + kStep * stretch * lane;
      prepare(lanes[lane], warm_up(at), at);
    }
    for (int64_t i = 0; i < stretch; ++i) {
      // The hardware cannot follow so many short runs, so the next window is fetched by hand.
      __builtin_prefetch(data + std::min(size + i * kLanes, last_byte), 0, 2);
      int64_t at = first + kStep * i;
      // Unrolled further, the lanes' addresses no longer fit the registers.
#pragma GCC unroll 2
      for (PendingStep<kAllDense>& lane : lanes) {
        states[at] = state = lane.Take(automaton);
        prepare(lane, state, at + kStep);
        at += kStep * stretch;
      }
    }
  }
  for (int64_t i = kLanes * stretch; i < size; ++i) {
    states[first + kStep * i] = state = advance(state, first + kStep * i);
  }
}

// In three loops, so that a mispredicted branch in one does not hold up the cache misses of
// another.
void HostScanner::CollectHits(int32_t begin, int32_t end) {
  uint32_t* states = states_.get();
  std::fill_n(states + (end - begin), kGroupStates, Automaton::kRoot);
  hits_.clear();
  for (int32_t group = 0; group < end - begin; group += kGroupStates) {
    for (uint64_t mask = HitMask(states + group); mask != 0; mask &= mask - 1) {
      hits_.emplace_back().position = group + LowestOne(mask);
    }
  }
  for (HostHit& hit : hits_) {
    hit.terminal = automaton_.TerminalOf(states[hit.position]);
    __builtin_prefetch(automaton_.terminals + hit.terminal);  // For the report.
  }
  const int32_t* offsets = rows_.offsets().data();
  int32_t row = row_;
  for (HostHit& hit : hits_) {
    while (offsets[row + 1] <= begin + hit.position) ++row;
    hit.row = row;
    hit.position += begin - offsets[row];
  }
  row_ = row;
}

absl::Span<const HostHit> HostScanner::ScanWindow() {
  const int32_t begin = begin_;
  const int32_t end = begin_ = begin + std::min(window_bytes_, rows_.bytes() - begin);
  MarkRowEdges(std::max(begin - set_.max_length(), 0),
               std::min(end + set_.max_length(), rows_.bytes()));
  if (automaton_.backwards) {
    set_.all_dense() ? FindStates<-1, true>(begin, end) : FindStates<-1, false>(begin, end);
  } else {
    set_.all_dense() ? FindStates<1, true>(begin, end) : FindStates<1, false>(begin, end);
  }
  CollectHits(begin, end);
  return hits_;
}

}  // namespace warpstring
