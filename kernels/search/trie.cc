#include "kernels/search/trie.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace warpstring {
namespace {

// Reads literals in the automaton's direction.
struct Speller {
  absl::Span<const std::string_view> literals;
  bool reversed;

  uint8_t Byte(std::string_view literal, size_t at) const {
    return literal[reversed ? literal.size() - 1 - at : at];
  }
};

// A literal, with a few of its bytes at hand, so that comparing it needs no other memory.
struct Sortable {
  static constexpr uint32_t kBytes = 8;

  uint64_t bytes;  // The first is the highest. Zeros follow the literal's end.
  uint32_t count;  // Of those that the literal has.
  uint32_t id;

  bool operator<(const Sortable& other) const {
    return std::tie(bytes, count, id) < std::tie(other.bytes, other.count, other.id);
  }
};

// Sorts by the first eight bytes, then each run of ties by the next eight, and so on.
std::vector<uint32_t> SortedIds(const Speller& speller) {
  std::vector<Sortable> items(speller.literals.size());
  for (uint32_t id = 0; id < items.size(); ++id) items[id].id = id;
  struct Run {
    absl::Span<Sortable> items;
    size_t depth;
  };
  for (std::vector<Run> runs = {{absl::MakeSpan(items), 0}}; !runs.empty();) {
    const Run run = runs.back();
    runs.pop_back();
    for (Sortable& item : run.items) {
      const std::string_view literal = speller.literals[item.id];
      item.count = std::min<size_t>(literal.size() - run.depth, Sortable::kBytes);
      item.bytes = 0;
      for (uint32_t i = 0; i < item.count; ++i) {
        item.bytes |= uint64_t{speller.Byte(literal, run.depth + i)} << (56 - 8 * i);
      }
    }
    if (!std::is_sorted(run.items.begin(), run.items.end())) {
      std::sort(run.items.begin(), run.items.end());
    }
    for (size_t begin = 0, end = 0; begin < run.items.size(); begin = end) {
      const Sortable& first = run.items[begin];
      end = begin + 1;
      if (first.count < Sortable::kBytes) continue;
      while (end < run.items.size() && run.items[end].bytes == first.bytes) ++end;
      if (end - begin > 1) {
        runs.push_back({run.items.subspan(begin, end - begin), run.depth + Sortable::kBytes});
      }
    }
  }
  std::vector<uint32_t> ids(items.size());
  std::ranges::transform(items, ids.begin(), &Sortable::id);
  return ids;
}

}  // namespace

Trie::Trie(absl::Span<const std::string_view> literals, bool reversed) {
  AssignClasses(literals);
  const Speller speller = {literals, reversed};
  ids_ = SortedIds(speller);

  size_t bytes = 0;
  for (const std::string_view literal : literals) bytes += literal.size();
  text_.resize(bytes);
  starts_.push_back(0);
  absl::Span<const uint8_t> last;
  for (uint32_t index = 0; index < ids_.size(); ++index) {
    const std::string_view literal = literals[ids_[index]];
    const absl::Span<uint8_t> key(text_.data() + starts_.back(), literal.size());
    for (size_t at = 0; at < key.size(); ++at) key[at] = classes_.values[speller.Byte(literal, at)];
    const size_t shared = std::ranges::mismatch(key, last).in1 - key.begin();
    if (shared == key.size()) continue;  // A duplicate, as a proper prefix would have come first.
    last = key;
    starts_.push_back(starts_.back() + key.size());
    shared_.push_back(shared);
    first_ids_.push_back(index);
    state_count_ += static_cast<int64_t>(key.size() - shared);
    max_length_ = std::max<uint32_t>(max_length_, key.size());
  }
  first_ids_.push_back(ids_.size());
}

void Trie::AssignClasses(absl::Span<const std::string_view> literals) {
  std::array<bool, 256> used = {};
  for (const std::string_view literal : literals) {
    for (const char byte : literal) used[static_cast<uint8_t>(byte)] = true;
  }
  class_count_ = std::ranges::count(used, false) > 0 ? 1 : 0;
  for (int byte = 0; byte < 256; ++byte) classes_.values[byte] = used[byte] ? class_count_++ : 0;
}

}  // namespace warpstring
