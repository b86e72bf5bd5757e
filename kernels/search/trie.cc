#include "kernels/search/trie.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

namespace warpstring {

// Once the literals are sorted, each state is a range of them, so building needs no hash table.
Trie BuildTrie(absl::Span<const std::string_view> literals, bool reversed) {
  std::vector<std::string> keys(literals.begin(), literals.end());
  if (reversed) {
    for (std::string& key : keys) std::ranges::reverse(key);
  }
  Trie trie;
  trie.ids.resize(keys.size());
  std::iota(trie.ids.begin(), trie.ids.end(), 0);
  std::ranges::sort(trie.ids, [&](uint32_t a, uint32_t b) {
    const int order = keys[a].compare(keys[b]);
    return order != 0 ? order < 0 : a < b;
  });
  std::vector<std::string_view> sorted;
  sorted.reserve(keys.size());
  for (const uint32_t id : trie.ids) sorted.emplace_back(keys[id]);

  using Range = std::pair<uint32_t, uint32_t>;
  std::vector<Range> level = {{0, static_cast<uint32_t>(sorted.size())}};
  std::vector<Range> next_level;
  trie.bytes.push_back(0);
  for (uint32_t depth = 0; !level.empty(); ++depth) {
    for (const auto& [begin, end] : level) {
      uint32_t at = begin;
      while (at < end && sorted[at].size() == depth) ++at;
      trie.state_terminals.push_back(at > begin ? trie.terminals.size() : kNoTerminal);
      if (at > begin) {
        trie.terminals.push_back({.length = depth, .first_id = begin, .id_count = at - begin});
      }
      trie.first_child.push_back(trie.bytes.size());
      while (at < end) {
        const uint32_t first = at;
        while (at < end && sorted[at][depth] == sorted[first][depth]) ++at;
        next_level.emplace_back(first, at);
        trie.bytes.push_back(sorted[first][depth]);
      }
    }
    level.swap(next_level);
    next_level.clear();
  }
  trie.first_child.push_back(trie.bytes.size());
  return trie;
}

}  // namespace warpstring
