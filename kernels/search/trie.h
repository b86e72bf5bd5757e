#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "kernels/search/automaton.h"

namespace warpstring {

// A trie whose states are numbered level by level, and by byte among siblings.
struct Trie {
  std::vector<uint32_t> first_child;      // For each state, and then the number of states.
  std::vector<uint8_t> bytes;             // On the edge into each state.
  std::vector<uint32_t> state_terminals;  // The literal that ends at each state, or kNoTerminal.
  std::vector<Terminal> terminals;        // With length, first_id and id_count set.
  std::vector<uint32_t> ids;
};

Trie BuildTrie(absl::Span<const std::string_view> literals, bool reversed);

}  // namespace warpstring
