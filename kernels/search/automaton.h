#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

inline constexpr uint32_t kNoTerminal = ~uint32_t{0};

// One distinct literal. Where it is the longest to hit at a position, following `shorter` gives
// all the others that hit there: its chain.
struct Terminal {
  uint32_t length;
  uint32_t first_id;  // Its patterns are id_count entries of Automaton::ids from here, ascending.
  uint32_t id_count;
  uint32_t shorter;
  uint32_t chain_patterns;  // How many patterns the chain has.
  uint32_t lowest_id;       // The lowest of them.
  uint32_t best_id;         // The one that a leftmost match kind prefers.
  uint32_t best_length;
};

// A state too deep for the dense table. Nearly all of these have one child, so they are numbered
// depth first: an only child is the next state, and a literal's tail takes one load a byte, four to
// a memory sector. A state with several children is a branch.
struct alignas(8) SparseState {
  static constexpr uint32_t kIsBranch = uint32_t{1} << 30;
  static constexpr uint32_t kClassBits = 9;
  static constexpr uint32_t kNoChild = 256;

  // The failure link, with kIsBranch, or with Automaton::kHit if the only child has a terminal.
  uint32_t link;
  // For a branch, the index of its first ChildGroup. Otherwise the only child's class or kNoChild,
  // and above that the terminal plus 1.
  uint32_t edges;

  WS_HOST_DEVICE bool is_branch() const { return (link & kIsBranch) != 0; }
  WS_HOST_DEVICE uint32_t fail() const { return link & (kIsBranch - 1); }
  WS_HOST_DEVICE uint32_t only_class() const { return edges & ((1U << kClassBits) - 1); }
};

// A branch's children among 32 classes. A branch takes these words of Automaton::branches: its
// children in order of class, its terminal, and then a group for every 32 classes of the set.
struct alignas(8) ChildGroup {
  static constexpr uint32_t kClasses = 32;

  uint32_t mask;         // A bit for each class that has a child.
  uint32_t first_child;  // The word that holds the lowest bit's child.
};

// A view of an Aho-Corasick automaton, on the host or the device.
//
// For the leftmost kinds it holds the literals reversed and reads the text backwards, so a hit says
// which literals *start* at a byte, and the best of them is one look-up. For overlapping matches it
// reads forwards, and a hit says which *end* there, in the order in which they are reported.
struct Automaton {
  static constexpr uint32_t kRoot = 0;
  static constexpr uint32_t kHit = uint32_t{1} << 31;  // Set in a state that has a terminal.

  const uint32_t* dense;      // [state * stride + class], for the first dense_states states.
  const SparseState* sparse;  // For the others.
  const uint32_t* branches;
  const uint32_t* dense_terminals;
  const Terminal* terminals;
  const uint32_t* ids;
  const uint32_t* lengths;  // By pattern id.
  uint32_t stride;          // Even, so that kHit overflows out of a product with it.
  uint32_t dense_states;
  bool backwards;

  template <bool kAllDense>
  WS_HOST_DEVICE uint32_t Next(uint32_t state, uint8_t byte_class) const {
    if constexpr (!kAllDense) {
      for (state &= ~kHit; state >= dense_states;) {
        const SparseState node = sparse[state - dense_states];
        if (node.is_branch()) {
          const auto group =
              LoadAligned<ChildGroup>(branches, node.edges + byte_class / ChildGroup::kClasses);
          const uint32_t bit = uint32_t{1} << (byte_class % ChildGroup::kClasses);
          if ((group.mask & bit) != 0) {
            return branches[group.first_child + CountOnes(group.mask & (bit - 1))];
          }
        } else if (node.only_class() == byte_class) {
          return (state + 1) | (node.link & kHit);
        }
        state = node.fail();
      }
    }
    return dense[state * stride + byte_class];
  }

  WS_HOST_DEVICE uint32_t TerminalOf(uint32_t state) const {
    state &= ~kHit;
    if (state < dense_states) return dense_terminals[state];
    const SparseState node = sparse[state - dense_states];
    return node.is_branch() ? branches[2 * node.edges - 1]
                            : (node.edges >> SparseState::kClassBits) - 1;
  }

  // Where a literal starts that hit at `position`.
  WS_HOST_DEVICE int32_t StartOf(int32_t position, uint32_t length) const {
    return backwards ? position : position + 1 - static_cast<int32_t>(length);
  }

  // Calls visit(id) for each of the literal's own patterns.
  template <typename Visit>
  WS_HOST_DEVICE void ForEachId(const Terminal& terminal, Visit visit) const {
    for (uint32_t i = 0; i < terminal.id_count; ++i) visit(ids[terminal.first_id + i]);
  }

  // Calls visit(id, length) for each pattern in the chain: longest first, and then by id.
  template <typename Visit>
  WS_HOST_DEVICE void ForEachInChain(uint32_t terminal, Visit visit) const {
    for (; terminal != kNoTerminal; terminal = terminals[terminal].shorter) {
      const uint32_t length = terminals[terminal].length;
      ForEachId(terminals[terminal], [&](uint32_t id) { visit(id, length); });
    }
  }

  // The same for the matches that a hit gives, once the match kind has accepted it.
  template <typename Visit>
  WS_HOST_DEVICE void ForEachMatch(uint32_t terminal, Visit visit) const {
    if (backwards) {
      visit(terminals[terminal].best_id, terminals[terminal].best_length);
    } else {
      ForEachInChain(terminal, visit);
    }
  }

  WS_HOST_DEVICE uint32_t MatchCount(uint32_t terminal) const {
    return backwards ? 1 : terminals[terminal].chain_patterns;
  }
};

}  // namespace warpstring
