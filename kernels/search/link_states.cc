#include "kernels/search/link_states.h"

#include <algorithm>
#include <array>
#include <vector>

namespace warpstring {
namespace {

static_assert(kMaxLiteralSetBytes < SparseState::kIsBranch, "a state must fit a link");
static_assert(kMaxLiterals < int64_t{1} << (32 - SparseState::kClassBits), "and a terminal edges");

uint32_t GroupCount(const Trie& trie) { return DivideUp(trie.class_count(), ChildGroup::kClasses); }

// The table is still being built, so the view's arrays are not constant yet.
template <typename T>
T* Writable(const T* array) {
  return const_cast<T*>(array);
}

// For each key, what to add to a depth to get the number of the key's own sparse state there. The
// dense states are the first level by level, and the others follow depth first.
std::vector<uint32_t> NumberSparseStates(const Trie& trie, uint32_t dense_states) {
  if (dense_states == trie.state_count()) return {};
  std::vector<int64_t> change(trie.max_length() +
                              2);  // In the number of states, from the last level.
  for (uint32_t key = 0; key < trie.key_count(); ++key) {
    ++change[trie.Shared(key) + 1];
    --change[trie.Length(key) + 1];
  }
  uint32_t mixed_depth = 1;  // The first level with a sparse state.
  int64_t dense_left = dense_states - 1;
  for (int64_t width = change[1]; dense_left >= width; width += change[++mixed_depth]) {
    dense_left -= width;
  }

  std::vector<uint32_t> bases(trie.key_count());
  uint32_t next = dense_states;
  for (uint32_t key = 0; key < trie.key_count(); ++key) {
    uint32_t first = std::max(trie.Shared(key) + 1, mixed_depth);
    if (first > trie.Length(key)) continue;
    if (first == mixed_depth && dense_left-- > 0) ++first;
    bases[key] = next - first;
    next += trie.Length(key) + 1 - first;
  }
  return bases;
}

// Goes level by level. A failure link is shallower than its state, so it only reads finished
// states.
class Linker {
 public:
  Linker(const Trie& trie, MatchKind kind, ChainFilter stays, const Automaton& automaton,
         DeviceTable& table)
      : trie_(trie),
        kind_(kind),
        stays_(stays),
        automaton_(automaton),
        table_(table),
        sparse_bases_(NumberSparseStates(trie, automaton.dense_states)) {}

  void Run() {
    Writable(automaton_.dense_terminals)[Automaton::kRoot] = kNoTerminal;
    std::vector<Parent> level = {{.end_key = trie_.key_count()}};
    for (; !level.empty(); ++depth_) {
      for (size_t i = 0; i < level.size(); ++i) {
        if (i + kPrefetchDistance < level.size()) Prefetch(level[i + kPrefetchDistance]);
        Finish(level[i]);
      }
      level.swap(next_level_);
      next_level_.clear();
    }
  }

 private:
  static constexpr size_t kPrefetchDistance = 16;

  // A state that waits for its children, which come from a run of keys.
  struct Parent {
    uint32_t state;
    uint32_t fail;
    uint32_t first_key;
    uint32_t end_key;
    uint8_t first_class;  // Only a hint.
  };

  struct Edge {
    uint32_t child;  // With kHit.
    uint8_t byte_class;
  };

  bool IsDense(uint32_t state) const { return state < automaton_.dense_states; }

  uint32_t* Row(uint32_t state) const {
    return Writable(automaton_.dense) + int64_t{state} * automaton_.stride;
  }

  SparseState& Node(uint32_t state) const {
    return Writable(automaton_.sparse)[state - automaton_.dense_states];
  }

  // In a large set, each of these would be a cache miss. Inlined, or GCC sees no effect and drops
  // it.
  [[gnu::always_inline]] void Prefetch(const Parent& parent) const {
    __builtin_prefetch(trie_.Key(parent.first_key) + depth_);
    if (!IsDense(parent.state)) {
      __builtin_prefetch(&Node(parent.state));
      __builtin_prefetch(&Node(parent.state) + 1);
    }
    if (IsDense(parent.fail)) {
      __builtin_prefetch(Row(parent.fail) + parent.first_class);
    } else {
      __builtin_prefetch(&Node(parent.fail));
    }
  }

  void Finish(const Parent& parent) {
    size_t count = 0;
    for (uint32_t key = parent.first_key, end = 0; key < parent.end_key; key = end) {
      end = key + 1;
      while (end < parent.end_key && trie_.Shared(end) > depth_) ++end;
      edges_[count++] = AddChild(parent, key, end);
    }
    const absl::Span<const Edge> edges(edges_.data(), count);
    if (IsDense(parent.state)) {
      uint32_t* row = Row(parent.state);
      if (parent.state != Automaton::kRoot) std::copy_n(Row(parent.fail), automaton_.stride, row);
      for (const Edge& edge : edges) row[edge.byte_class] = edge.child;
    } else if (count == 1) {
      SparseState& node = Node(parent.state);
      node.link |= edges[0].child & Automaton::kHit;
      node.edges = node.edges - SparseState::kNoChild + edges[0].byte_class;
    } else if (count > 1) {
      MakeBranch(parent.state, edges);
    }
  }

  // A sparse child starts as a leaf, which already gives its terminal to the states that fail to
  // it.
  Edge AddChild(const Parent& parent, uint32_t key, uint32_t end_key) {
    const uint32_t depth = depth_ + 1;
    const uint8_t byte_class = trie_.Key(key)[depth_];
    const uint32_t flagged_fail = parent.state == Automaton::kRoot
                                      ? Automaton::kRoot
                                      : automaton_.Next<false>(parent.fail, byte_class);
    const uint32_t fail = flagged_fail & ~Automaton::kHit;
    uint32_t terminal = fail == flagged_fail ? kNoTerminal : automaton_.TerminalOf(fail);
    const bool ends_key = trie_.Length(key) == depth;
    if (ends_key) terminal = AddTerminal(key, terminal);

    const uint32_t state = IsDense(next_dense_) ? next_dense_++ : sparse_bases_[key] + depth;
    if (IsDense(state)) {
      Writable(automaton_.dense_terminals)[state] = terminal;
    } else {
      Node(state) = {fail, (terminal + 1) << SparseState::kClassBits | SparseState::kNoChild};
    }
    next_level_.push_back({state, fail, ends_key ? key + 1 : key, end_key,
                           ends_key ? uint8_t{0} : trie_.Key(key)[depth]});
    return {terminal == kNoTerminal ? state : state | Automaton::kHit, byte_class};
  }

  uint32_t AddTerminal(uint32_t key, uint32_t shorter) {
    const uint32_t first_id = trie_.FirstId(key);
    const uint32_t id_count = trie_.FirstId(key + 1) - first_id;
    const uint32_t own_id = automaton_.ids[first_id];
    while (shorter != kNoTerminal && !stays_(own_id, automaton_.terminals[shorter].length)) {
      shorter = automaton_.terminals[shorter].shorter;
    }
    Terminal terminal = {.length = trie_.Length(key),
                         .first_id = first_id,
                         .id_count = id_count,
                         .shorter = shorter,
                         .chain_patterns = id_count,
                         .lowest_id = own_id};
    if (shorter != kNoTerminal) {
      terminal.chain_patterns += automaton_.terminals[shorter].chain_patterns;
      terminal.lowest_id = std::min(own_id, automaton_.terminals[shorter].lowest_id);
    }
    terminal.best_id = kind_ == MatchKind::kLeftmostFirst ? terminal.lowest_id : own_id;
    terminal.best_length = automaton_.lengths[terminal.best_id];
    Writable(automaton_.terminals)[terminal_count_] = terminal;
    return terminal_count_++;
  }

  void MakeBranch(uint32_t state, absl::Span<const Edge> edges) {
    const auto words_used = [this] {
      return static_cast<uint32_t>(table_.data() + table_.size() - automaton_.branches);
    };
    if (edges.size() % 2 == 0) table_.push_back(0);  // Aligns the groups.
    std::array<ChildGroup, 256 / ChildGroup::kClasses> groups = {};
    for (const Edge& edge : edges) {
      ChildGroup& group = groups[edge.byte_class / ChildGroup::kClasses];
      if (group.mask == 0) group.first_child = words_used();
      group.mask |= uint32_t{1} << (edge.byte_class % ChildGroup::kClasses);
      table_.push_back(edge.child);
    }
    table_.push_back(automaton_.TerminalOf(state));
    Node(state).link |= SparseState::kIsBranch;
    Node(state).edges = words_used() / 2;
    for (uint32_t i = 0; i < GroupCount(trie_); ++i) {
      table_.push_back(groups[i].mask);
      table_.push_back(groups[i].first_child);
    }
  }

  const Trie& trie_;
  MatchKind kind_;
  ChainFilter stays_;
  Automaton automaton_;
  DeviceTable& table_;
  std::vector<uint32_t> sparse_bases_;
  std::vector<Parent> next_level_;
  std::array<Edge, 256> edges_ = {};
  uint32_t depth_ = 0;  // Of the parents.
  uint32_t next_dense_ = 1;
  uint32_t terminal_count_ = 0;
};

}  // namespace

// There are fewer branches than keys, and fewer than twice as many children of branches.
int64_t MaxBranchWords(const Trie& trie) {
  return int64_t{trie.key_count()} * (2 * GroupCount(trie) + 4);
}

void LinkStates(const Trie& trie, MatchKind kind, ChainFilter stays, const Automaton& automaton,
                DeviceTable& table) {
  Linker(trie, kind, stays, automaton, table).Run();
}

}  // namespace warpstring
