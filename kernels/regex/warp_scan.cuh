#pragma once

// ScanNfa by a whole warp, each lane with its own words of the state in registers. A thread alone
// would loop over them in memory, at every byte, while the rest of its warp waited.

#include <cstdint>

#include "kernels/device/warp.cuh"
#include "kernels/regex/scan.h"

namespace warpstring {

WS_DEVICE bool FitsWarp(const Unit& unit) {
  return unit.far_rows != 0 && unit.live_words <= kMaxWordsInLane * kWarpLanes;
}

// All that a step needs to know of the text. The lanes work out as many boundaries at once.
struct PackedCrossing {
  static constexpr uint32_t kContextMask = kContexts - 1;
  static constexpr uint32_t kInside = 1 << 4;
  static constexpr uint32_t kStartsEmpty = 1 << 5;
  static constexpr uint32_t kHasClass = 1 << 6;
  static constexpr uint32_t kMayStart = 1 << 7;  // Even if no watched place is live.
  static constexpr uint32_t kWakes = 1 << 8;     // It matters even if no place at all is.
  static constexpr int kTakersShift = 9;         // The class's distance from unit.takers.
};

// The last word of an NFA's state at a boundary.
WS_DEVICE uint32_t SideWordAt(const RegexTables& set, const Unit& unit, const RowText& row,
                              int32_t at) {
  while (!set.binary && row.InsideCharacter(at)) ++at;
  return unit.idle_states[row.SideAfter(at)];
}

WS_DEVICE uint32_t PackCrossing(const RegexTables& set, const Unit& unit, const RowText& row,
                                int32_t at) {
  const Crossing crossing = BackwardReader().Cross(set, unit, row, at);
  const uint32_t context =
      ContextBetween(crossing.side, crossing.inside ? SideWordAt(set, unit, row, at)
                                                    : unit.idle_states[row.SideAfter(at)]);
  const bool starts_empty =
      crossing.inside ? unit.inner_starts != kNoRegexes : Holds(unit.empty_condition, context);
  uint32_t packed = context | (crossing.inside ? PackedCrossing::kInside : 0) |
                    (starts_empty ? PackedCrossing::kStartsEmpty : 0);
  if (starts_empty || at == 0) packed |= PackedCrossing::kMayStart | PackedCrossing::kWakes;
  if (crossing.rune_class != Crossing::kNoClass) {
    if (set.words[unit.wakers + crossing.rune_class] != 0) packed |= PackedCrossing::kWakes;
    packed |= PackedCrossing::kHasClass | (crossing.rune_class * unit.live_words)
                                              << PackedCrossing::kTakersShift;
  }
  return packed;
}

// Lane l holds the words from l * kWords on. It reads the tables past a set's end, and masks that.
template <int kWords>
class WarpState {
 public:
  WS_DEVICE WarpState(const RegexTables& set, const Unit& unit, const uint32_t* state)
      : table_(set.words),
        words_(unit.live_words),
        context_words_(unit.context_words),
        firsts_(unit.firsts),
        lasts_(unit.lasts),
        takers_(unit.takers),
        far_rows_(unit.far_rows) {
    ForEachWord([&](Word& own, uint32_t w) {
      const bool used = w < words_;
      own = {.live = used ? state[w] : 0,
             .used = used ? ~0U : 0,
             .shifts = table_[unit.shifts + w],
             .loops = table_[unit.loops + w],
             .far_targets = table_[unit.far_targets + w],
             .watched = table_[unit.watched + w]};
    });
  }

  WS_DEVICE void Write(uint32_t side_word, uint32_t* state) {
    ForEachWord([&](const Word& own, uint32_t w) {
      if (w < words_) state[w] = own.live;
    });
    state[words_] = side_word;
  }

  WS_DEVICE bool IsIdle() {
    return !AnyLive([](const Word& /*own*/, uint32_t /*w*/) { return ~0U; });
  }

  WS_DEVICE bool HasWatched() {
    return AnyLive([](const Word& own, uint32_t /*w*/) { return own.watched; });
  }

  WS_DEVICE bool Starts(uint32_t context) {
    const uint32_t firsts = firsts_ + context * context_words_;
    return AnyLive([&](const Word& /*own*/, uint32_t w) { return table_[firsts + w]; });
  }

  WS_DEVICE void Step(uint32_t context, uint32_t takers, bool has_watched) {
    PerLane<uint32_t> tops;
    ForEachLane([&](int lane) { tops[lane] = lanes_[lane].words[kWords - 1].live; });
    // What the first lane gets does not matter, as place 0 has no lower one to shift from.
    PerLane<uint32_t> below = ValuesOfLanesBelow(tops);
    const uint32_t lasts = lasts_ + context * context_words_;
    ForEachWord([&](Word& own, uint32_t w) {
      uint32_t& lower = below[w / kWords];
      own.sources = (FunnelLeft(own.live, lower, 1) & own.shifts) | (own.live & own.loops) |
                    table_[lasts + w];
      lower = own.live;
    });
    if (has_watched) {
      WS_UNROLL
      for (int k = 0; k < kWords; ++k) FollowFarEdges(k, context);
    }
    ForEachWord([&](Word& own, uint32_t w) {
      own.live = own.sources & table_[takers_ + takers + w] & own.used;
    });
  }

 private:
  struct Word {
    uint32_t live;
    uint32_t used;
    uint32_t shifts;
    uint32_t loops;
    uint32_t far_targets;
    uint32_t watched;
    uint32_t sources;
  };

  struct Lane {
    Word words[kWords];
  };

  template <typename Visit>
  WS_DEVICE void ForEachWord(Visit visit) {
    ForEachLane([&](int lane) {
      WS_UNROLL
      for (int k = 0; k < kWords; ++k) {
        visit(lanes_[lane].words[k], static_cast<uint32_t>(lane) * kWords + k);
      }
    });
  }

  template <typename Among>
  WS_DEVICE bool AnyLive(Among among) {
    const uint32_t lanes = LanesWhere([&](int lane) {
      uint32_t any = 0;
      WS_UNROLL
      for (int k = 0; k < kWords; ++k) {
        const Word& own = lanes_[lane].words[k];
        any |= own.live & among(own, static_cast<uint32_t>(lane) * kWords + k);
      }
      return any != 0;
    });
    return lanes != 0;
  }

  // For the live places in each lane's word k.
  WS_DEVICE void FollowFarEdges(int k, uint32_t context) {
    PerLane<uint32_t> far;
    uint32_t lanes = LanesWhere([&](int lane) {
      far[lane] = lanes_[lane].words[k].live & lanes_[lane].words[k].far_targets;
      return far[lane] != 0;
    });
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = LowestOne(lanes);
      for (uint32_t left = ValueOfLane(far, lane); left != 0; left &= left - 1) {
        uint32_t row = table_[far_rows_ + (lane * kWords + k) * 32 + LowestOne(left)];
        for (bool more = true; more; row += 1 + words_) {
          const uint32_t head = table_[row];
          more = (head & Unit::kMoreRows) != 0;
          const uint32_t open = Holds(head, context) ? ~0U : 0;
          ForEachWord([&](Word& own, uint32_t w) { own.sources |= table_[row + 1 + w] & open; });
        }
      }
    }
  }

  const uint32_t* table_;
  uint32_t words_;
  uint32_t context_words_;
  uint32_t firsts_;
  uint32_t lasts_;
  uint32_t takers_;
  uint32_t far_rows_;
  PerLane<Lane> lanes_;
};

template <int kWords, bool kTrace, typename OnStart>
WS_DEVICE void ScanWithWords(const RegexTables& set, const Unit& unit, const RowText& row,
                             Stretch stretch, bool one_is_enough, uint32_t* kept_state,
                             uint32_t* trace, OnStart on_start) {
  WarpState<kWords> state(set, unit, kept_state);
  for (int32_t top = stretch.end - 1; top >= stretch.begin; top -= kWarpLanes) {
    PerLane<uint32_t> crossings;
    ForEachLane([&](int lane) {
      crossings[lane] = PackCrossing(set, unit, row, Max(top - lane, stretch.begin));
    });
    const int32_t count = Min(top - stretch.begin + 1, int32_t{kWarpLanes});
    const uint32_t waking =
        LanesWhere([&](int lane) { return (crossings[lane] & PackedCrossing::kWakes) != 0; });
    for (int32_t i = 0; i < count; ++i) {
      if (!kTrace && state.IsIdle()) {
        i += LowestOne(uint64_t{waking >> i} | uint64_t{1} << kWarpLanes);
        if (i >= count) break;
      }
      const uint32_t crossing = ValueOfLane(crossings, i);
      const uint32_t context = crossing & PackedCrossing::kContextMask;
      if constexpr (kTrace) {
        state.Write(context % kSides, trace + int64_t{top - i - stretch.begin} * unit.state_words);
      }
      const bool has_watched = state.HasWatched();
      if ((has_watched || (crossing & PackedCrossing::kMayStart) != 0) &&
          ((crossing & PackedCrossing::kStartsEmpty) != 0 ||
           ((crossing & PackedCrossing::kInside) == 0 && state.Starts(context)))) {
        on_start(top - i, unit.regexes);
        if (one_is_enough) return;
      }
      if ((crossing & PackedCrossing::kHasClass) != 0) {
        state.Step(context, crossing >> PackedCrossing::kTakersShift, has_watched);
      }
    }
  }
  if (stretch.size() > 0) {
    state.Write(SideWordAt(set, unit, row, Max(stretch.begin - 1, 0)), kept_state);
  }
}

// As ScanStretch, for a unit that FitsWarp. Every lane calls on_start. With `one_is_enough` it
// may stop at the first start, and `state` then means nothing.
template <bool kTrace, typename OnStart>
WS_DEVICE void ScanInWarp(const RegexTables& set, const Unit& unit, const RowText& row,
                          Stretch stretch, bool one_is_enough, uint32_t* state, uint32_t* trace,
                          OnStart on_start) {
  SyncLanes();
  if (unit.live_words <= kWarpLanes) {
    ScanWithWords<1, kTrace>(set, unit, row, stretch, one_is_enough, state, trace, on_start);
  } else if (unit.live_words <= 3 * kWarpLanes) {
    ScanWithWords<3, kTrace>(set, unit, row, stretch, one_is_enough, state, trace, on_start);
  } else {
    ScanWithWords<kMaxWordsInLane, kTrace>(set, unit, row, stretch, one_is_enough, state, trace,
                                           on_start);
  }
  SyncLanes();
}

}  // namespace warpstring
