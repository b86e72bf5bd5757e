#include "kernels/search/literal_set.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/search/trie.h"

namespace warpstring {
namespace {

uint64_t NextSerial() {
  static std::atomic<uint64_t> serial = 0;
  return ++serial;
}

// Numbers the bytes in order, so that siblings are sorted by class too. Returns the count.
uint32_t AssignClasses(const Trie& trie, ByteTable& classes) {
  std::array<bool, 256> used = {};
  for (size_t state = 1; state < trie.bytes.size(); ++state) used[trie.bytes[state]] = true;
  uint32_t count = std::ranges::count(used, false) > 0 ? 1 : 0;
  for (int byte = 0; byte < 256; ++byte) classes.values[byte] = used[byte] ? count++ : 0;
  return count;
}

// Completes a terminal from the next shorter one in its chain, which is complete.
void JoinChain(Terminal& terminal, uint32_t shorter, const Automaton& automaton, MatchKind kind) {
  const uint32_t own_id = automaton.ids[terminal.first_id];
  terminal.shorter = shorter;
  terminal.chain_patterns = terminal.id_count;
  terminal.lowest_id = own_id;
  if (shorter != kNoTerminal) {
    terminal.chain_patterns += automaton.terminals[shorter].chain_patterns;
    terminal.lowest_id = std::min(own_id, automaton.terminals[shorter].lowest_id);
  }
  terminal.best_id = kind == MatchKind::kLeftmostFirst ? terminal.lowest_id : own_id;
  terminal.best_length = automaton.lengths[terminal.best_id];
}

// The table is still being built, so the view's arrays are not constant yet.
template <typename T>
T* Writable(const T* array) {
  return const_cast<T*>(array);
}

// Fills in the failure links, chains and transitions. A state's link is shallower than the state,
// so going in order only ever reads finished states.
void Link(const Trie& trie, const ByteTable& classes, MatchKind kind, const Automaton& automaton) {
  const auto states = static_cast<uint32_t>(trie.bytes.size());
  std::vector<uint32_t> fails(states, Automaton::kRoot);
  for (uint32_t state = 0; state < states; ++state) {
    uint32_t* row = nullptr;
    if (state < automaton.dense_states) {
      row = Writable(automaton.dense) + int64_t{state} * automaton.stride;
      if (state != Automaton::kRoot) {
        std::copy_n(automaton.dense + int64_t{fails[state]} * automaton.stride, automaton.stride,
                    row);
      }
    } else {
      SparseState* node = Writable(automaton.sparse) + (state - automaton.dense_states);
      node[0] = {trie.first_child[state], fails[state]};
      node[1].first_child = trie.first_child[state + 1];
    }
    for (uint32_t child = trie.first_child[state]; child < trie.first_child[state + 1]; ++child) {
      const uint8_t label = classes.values[trie.bytes[child]];
      if (state != Automaton::kRoot) {
        fails[child] = automaton.Next<false>(fails[state], label) & ~Automaton::kHit;
      }
      const uint32_t inherited = automaton.state_terminals[fails[child]];
      if (const uint32_t own = trie.state_terminals[child]; own != kNoTerminal) {
        JoinChain(Writable(automaton.terminals)[own], inherited, automaton, kind);
      } else {
        Writable(automaton.state_terminals)[child] = inherited;
      }
      if (row != nullptr) {
        row[label] = automaton.Flagged(child);
      } else {
        Writable(automaton.labels)[child] = label;
      }
    }
  }
}

}  // namespace

LiteralSet::LiteralSet(absl::Span<const std::string_view> literals, MatchKind kind,
                       int64_t max_dense_bytes)
    : backwards_(kind != MatchKind::kOverlapping),
      pattern_count_(static_cast<int32_t>(literals.size())),
      serial_(NextSerial()) {
  const Trie trie = BuildTrie(literals, backwards_);
  const int64_t states = std::ssize(trie.bytes);
  stride_ = (AssignClasses(trie, classes_) + 1) / 2 * 2;
  dense_states_ = std::clamp<int64_t>(max_dense_bytes / (int64_t{stride_} * 4), 1, states);
  all_dense_ = dense_states_ == states;

  int64_t words = 0;
  const auto place_after = [&](int64_t bytes) { return words += DivideUp<int64_t>(bytes, 32) * 8; };
  layout_.terminals = place_after(int64_t{dense_states_} * stride_ * 4);
  layout_.sparse = place_after(std::ssize(trie.terminals) * sizeof(Terminal));
  layout_.labels = place_after((states - dense_states_ + 1) * sizeof(SparseState));
  layout_.state_terminals = place_after(all_dense_ ? 0 : states);
  layout_.ids = place_after(states * 4);
  layout_.lengths = place_after(std::ssize(literals) * 4);
  layout_.end = place_after(std::ssize(literals) * 4);

  auto table = std::make_shared<DeviceTable>(layout_.end);
  const Automaton automaton = View(table->data());
  std::ranges::copy(trie.terminals, Writable(automaton.terminals));
  std::ranges::copy(trie.state_terminals, Writable(automaton.state_terminals));
  std::ranges::copy(trie.ids, Writable(automaton.ids));
  for (size_t id = 0; id < literals.size(); ++id) {
    Writable(automaton.lengths)[id] = literals[id].size();
    max_length_ = std::max(max_length_, static_cast<int32_t>(literals[id].size()));
  }
  Link(trie, classes_, kind, automaton);
  table_ = std::move(table);
}

Automaton LiteralSet::View(const uint32_t* table) const {
  return {.dense = table,
          .sparse = reinterpret_cast<const SparseState*>(table + layout_.sparse),
          .labels = reinterpret_cast<const uint8_t*>(table + layout_.labels),
          .state_terminals = table + layout_.state_terminals,
          .terminals = reinterpret_cast<const Terminal*>(table + layout_.terminals),
          .ids = table + layout_.ids,
          .lengths = table + layout_.lengths,
          .stride = stride_,
          .dense_states = dense_states_,
          .backwards = backwards_};
}

absl::Status CheckLiterals(absl::Span<const std::string_view> literals) {
  if (std::ssize(literals) > kMaxLiterals) {
    return LimitExceeded(
        absl::StrCat("the set has ", literals.size(), " literals, over the limit of ",
                     kMaxLiterals),
        {.reason = "TOO_MANY_PATTERNS", .field = "patterns", .needed = std::ssize(literals)});
  }
  int64_t total = 0;
  for (int64_t id = 0; id < std::ssize(literals); ++id) {
    const int64_t size = std::ssize(literals[id]);
    if (size == 0) {
      return InvalidArgument("a literal is empty",
                             {.reason = "EMPTY_PATTERN", .field = "patterns", .index = id});
    }
    if (size > kMaxLiteralBytes) {
      return LimitExceeded(
          absl::StrCat("a literal has ", size, " bytes, over the limit of ", kMaxLiteralBytes),
          {.reason = "PATTERN_TOO_LARGE", .field = "patterns", .index = id, .needed = size});
    }
    total += size;
  }
  if (total > kMaxLiteralSetBytes) {
    return LimitExceeded(absl::StrCat("the literals have ", total,
                                      " bytes in all, over the limit of ", kMaxLiteralSetBytes),
                         {.reason = "PATTERN_SET_TOO_LARGE", .field = "patterns", .needed = total});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const LiteralSet>> CompileLiterals(
    absl::Span<const std::string_view> literals, MatchKind kind) {
  WS_RETURN_IF_ERROR(CheckLiterals(literals));
  return std::make_shared<LiteralSet>(literals, kind);
}

int64_t MemoryBytes(const LiteralSet& set) {
  return static_cast<int64_t>(sizeof(set) + set.table()->size() * sizeof(uint32_t));
}

}  // namespace warpstring
