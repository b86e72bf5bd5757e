#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/regex/scan.h"

namespace warpstring {

// Remembers the steps that the NFAs of one set have taken on the CPU. Real text visits few of the
// states that made a whole DFA too large, so most bytes then cost one look-up.
class NfaCache {
 public:
  // It keeps up to 16 MiB between searches.
  static NfaCache& OfThisThread();

  // Forgets what it knows if that is of another set.
  void Use(uint64_t serial);

  // As ScanStretch, whose steps it counts too, so that no limit depends on what is remembered.
  template <bool kTrace, typename OnStart>
  int64_t Scan(const RegexTables& set, const Unit& unit, const RowText& row, Stretch stretch,
               uint32_t* state, uint32_t* trace, OnStart on_start) {
    if (unit.engine != Engine::kNfa || !Pays(stretch.size())) {
      return ScanStretch<kTrace>(set, unit, row, stretch, state, trace, on_start);
    }
    const uint32_t words = unit.state_words;
    const uint32_t first_move = kState + words;
    int64_t steps = stretch.size();
    uint32_t record = RecordOf(set, unit, state);
    BackwardReader reader;
    for (int32_t at = stretch.end - 1; at >= stretch.begin; --at) {
      const Crossing crossing = reader.Cross(set, unit, row, at);
      const uint32_t* own = &records_[record];
      if constexpr (kTrace) {
        std::copy_n(own + kState, words, trace + int64_t{at - stretch.begin} * words);
      }
      const uint32_t list = crossing.inside ? unit.inner_starts : own[kStarts + crossing.side];
      if (list != kNoRegexes) on_start(at, list);
      if (crossing.rune_class == Crossing::kNoClass) continue;
      const uint32_t* known = own + first_move + 2 * crossing.rune_class;
      const Move move =
          known[1] != 0 ? Move{known[0], known[1]} : Learn(set, unit, record, crossing, state);
      record = move.record;
      steps += move.steps;
    }
    std::copy_n(&records_[record + kState], words, state);
    return steps;
  }

 private:
  // A record has its unit, the starting regexes by Side, the state, and a Move for each class.
  static constexpr uint32_t kStarts = 1;
  static constexpr uint32_t kState = kStarts + kSides;

  struct Move {
    uint32_t record;
    uint32_t steps;  // 0 until it is learnt.
  };

  // Whether to use the cache for these bytes. It rests after a time in which it mostly missed.
  bool Pays(int32_t bytes);
  // May forget all other records.
  uint32_t RecordOf(const RegexTables& set, const Unit& unit, const uint32_t* state);
  Move Learn(const RegexTables& set, const Unit& unit, uint32_t record, const Crossing& crossing,
             uint32_t* scratch);
  void Forget();

  uint64_t serial_ = 0;
  std::vector<uint32_t> records_;
  absl::flat_hash_map<uint64_t, uint32_t> by_hash_;
  int64_t generation_ = 0;
  int64_t bytes_ = 0;  // These two since it last forgot.
  int64_t misses_ = 0;
  int64_t resting_bytes_ = 0;
};

}  // namespace warpstring
