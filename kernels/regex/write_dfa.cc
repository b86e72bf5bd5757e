// The subset construction: each set of live places that the NFA can reach becomes a row.

#include <algorithm>
#include <deque>

#include "absl/container/flat_hash_map.h"
#include "kernels/regex/scan.h"
#include "kernels/regex/table_writer.h"
#include "kernels/regex/unit_builder.h"

namespace warpstring {
namespace {

// What looking a state up costs, in the steps of FindSources.
constexpr int64_t kLookUpEffort = 16;

// Numbers the NFA's states as they turn up.
class StateNumbers {
 public:
  uint32_t NumberOf(const std::vector<uint32_t>& state) {
    const auto found = numbers_.find(absl::MakeConstSpan(state));
    if (found != numbers_.end()) return found->second;
    const uint32_t number = size();
    numbers_.emplace(states_.emplace_back(state), number);
    return number;
  }

  uint32_t size() const { return numbers_.size(); }
  const uint32_t* State(uint32_t number) const { return states_[number].data(); }

 private:
  std::deque<std::vector<uint32_t>> states_;
  absl::flat_hash_map<absl::Span<const uint32_t>, uint32_t> numbers_;
};

}  // namespace

std::optional<Unit> UnitBuilder::WriteDfa(int64_t& budget, DeviceTable& table,
                                          absl::Span<RegexEntry> entries) const {
  DeviceTable nfa_table(1);
  const Unit nfa = WriteSets(nfa_table);
  const RegexTables nfa_set = {.words = nfa_table.data()};
  const uint32_t classes = nfa.class_count;
  const uint32_t sides_before = conditional_ ? kSides : 1;
  const auto side_before = [&](uint32_t rune_class) {
    return conditional_ ? SideOf(std::min(alphabet_->Example(rune_class), 0x80U)) : 0;
  };
  int64_t first_edges = 0;
  for (const std::vector<Edge>& edges : first_edges_) first_edges += std::ssize(edges);

  StateNumbers states;
  std::vector<uint32_t> next(words_ + 1);
  uint32_t idle[kSides];
  for (uint32_t side = 0; side < kSides; ++side) {
    next[words_] = sides_[side];
    idle[side] = states.NumberOf(next);
  }
  std::vector<uint32_t> transitions;
  std::vector<uint32_t> sources(size_t{kSides} * words_);
  for (uint32_t number = 0; number < states.size(); ++number) {
    budget -= classes * (kLookUpEffort + words_) + sides_before * first_edges;
    if (budget < 0) return std::nullopt;
    const uint32_t* state = states.State(number);
    for (uint32_t side = 0; side < sides_before; ++side) {
      budget -= FindSources(nfa_set, nfa, state, ContextBetween(side, state[words_]),
                            &sources[side * words_]);
    }
    for (uint32_t rune_class = 0; rune_class < classes; ++rune_class) {
      const uint32_t side = side_before(rune_class);
      const uint32_t* takers = &nfa_table[nfa.takers + rune_class * words_];
      uint32_t any = 0;
      for (uint32_t w = 0; w < words_; ++w) any |= next[w] = sources[side * words_ + w] & takers[w];
      next[words_] = sides_[side];
      transitions.push_back(any != 0 ? states.NumberOf(next) : idle[side]);
    }
  }

  const uint32_t stride = classes + kSides + words_;
  const uint32_t base = AppendArray(table, std::vector<uint32_t>(size_t{stride} * states.size()));
  absl::flat_hash_map<std::vector<uint32_t>, uint32_t> lists = {{{}, kNoRegexes}};
  for (uint32_t number = 0; number < states.size(); ++number) {
    const uint32_t* state = states.State(number);
    const uint32_t row = base + number * stride;
    uint32_t list = kNoRegexes;
    for (uint32_t side = 0; side < kSides; ++side) {
      if (side < sides_before) {
        const auto [entry, added] =
            lists.emplace(StartingIds(state, ContextBetween(side, state[words_])), 0);
        if (added) entry->second = AppendList(table, entry->first);
        list = entry->second;
      }
      table[row + classes + side] = list;
    }
    for (uint32_t rune_class = 0; rune_class < classes; ++rune_class) {
      const bool starts = table[row + classes + side_before(rune_class)] != kNoRegexes;
      table[row + rune_class] = (base + transitions[number * classes + rune_class] * stride) |
                                (starts ? Unit::kStarts : 0);
    }
    std::copy_n(state, words_, &table[row + classes + kSides]);
  }
  Unit unit = {.engine = Engine::kDfa,
               .cost = 1,
               .live_words = words_,
               .state_words = 1,
               .class_count = classes};
  for (uint32_t side = 0; side < kSides; ++side)
    unit.idle_states[side] = base + idle[side] * stride;
  WriteShared(unit, table, entries);
  return unit;
}

}  // namespace warpstring
