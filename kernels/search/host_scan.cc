#include "kernels/search/host_scan.h"

#include <algorithm>

namespace warpstring {
namespace {

// Each step of an automaton waits for the load before it, so several stretches of a window are
// walked in turn to keep the core busy.
constexpr int kLanes = 8;
// A little under a power of two, so that the lanes do not fall into the same cache sets.
constexpr int32_t kMinWindowBytes = kLanes * 1000;

}  // namespace

HostScanner::HostScanner(const LiteralSet& set, const HostRows& rows)
    : set_(set),
      rows_(rows),
      automaton_(set.View(set.table()->data())),
      window_bytes_(
          std::min(rows.bytes(), std::max(kMinWindowBytes, kLanes * 15 * set.max_length()))),
      states_(std::make_unique_for_overwrite<uint32_t[]>(window_bytes_)) {}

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
  const int64_t stretch = size / kLanes >= set_.max_length() ? size / kLanes : 0;
  uint32_t lanes[kLanes] = {};
  for (int lane = stretch > 0 ? 0 : kLanes - 1; lane < kLanes; ++lane) {
    lanes[lane] = warm_up(first + stretch * kStep * lane);
  }
  for (int64_t i = 0; i < stretch; ++i) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t at = first + kStep * (lane * stretch + i);
      states[at] = lanes[lane] = advance(lanes[lane], at);
    }
  }
  uint32_t state = lanes[kLanes - 1];
  for (int64_t i = kLanes * stretch; i < size; ++i) {
    states[first + kStep * i] = state = advance(state, first + kStep * i);
  }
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

  hits_.clear();
  const absl::Span<const int32_t> offsets = rows_.offsets();
  const uint32_t* states = states_.get();
  constexpr int32_t kGroup = 8;  // Most groups hold no hit, which one test shows.
  for (int32_t group = 0; group < end - begin; group += kGroup) {
    if (group + kGroup <= end - begin) {
      uint32_t any = 0;
      for (int32_t i = 0; i < kGroup; ++i) any |= states[group + i];
      if ((any & Automaton::kHit) == 0) continue;
    }
    for (int32_t i = group; i < std::min(group + kGroup, end - begin); ++i) {
      if ((states[i] & Automaton::kHit) == 0) continue;
      while (offsets[row_ + 1] <= begin + i) ++row_;
      hits_.push_back({begin + i - offsets[row_], row_, automaton_.TerminalOf(states[i])});
    }
  }
  return hits_;
}

}  // namespace warpstring
