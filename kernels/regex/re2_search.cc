#include "kernels/regex/re2_search.h"

#include <re2/re2.h>

#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>
#include <vector>

#include "kernels/regex/walk.h"

namespace warpstring {
namespace {

// For the programs of regexes that only need RE2 because they share a row with one that does.
constexpr int64_t kMaxCompiledBytes = 256 << 20;

// RE2 takes a null pointer for no match at all.
re2::StringPiece TextOf(const RowText& row) {
  return {row.size == 0 ? "" : reinterpret_cast<const char*>(row.data),
          static_cast<size_t>(row.size)};
}

}  // namespace

const RE2& Re2Search::Program(uint32_t id) {
  if (set_.programs[id].re2 != nullptr) return *set_.programs[id].re2;
  if (const auto found = compiled_.find(id); found != compiled_.end()) return *found->second.re2;
  while (compiled_bytes_ > kMaxCompiledBytes) {
    compiled_bytes_ -= compiled_.extract(compiled_.begin()).mapped().max_bytes;
  }
  const Re2Program& program = compiled_[id] =
      CompileWithRe2(set_.sources[id], set_.program_sizes[id], set_.options);
  compiled_bytes_ += program.max_bytes;
  return *program.re2;
}

bool Re2Search::Occurs(uint32_t id, const RowText& row) {
  return Program(id).Match(TextOf(row), 0, row.size, RE2::UNANCHORED, nullptr, 0);
}

void Re2Search::FindAll(absl::Span<const uint32_t> ids, const RowText& row,
                        absl::FunctionRef<bool(int64_t)> spend, OnMatch on_match) {
  using Found = std::tuple<int32_t, uint32_t, int32_t>;  // The start, the regex and the end.
  std::priority_queue<Found, std::vector<Found>, std::greater<>> next;
  const re2::StringPiece text = TextOf(row);
  const auto search = [&](uint32_t id, int32_t from) {
    if (!spend((row.size - from + 1) * set_.program_sizes[id])) return false;
    re2::StringPiece found;
    if (Program(id).Match(text, from, text.size(), RE2::UNANCHORED, &found, 1)) {
      const auto start = static_cast<int32_t>(found.data() - text.data());
      next.emplace(start, id, start + static_cast<int32_t>(found.size()));
    }
    return true;
  };
  if (!std::ranges::all_of(ids, [&](uint32_t id) { return search(id, 0); })) return;

  int32_t last_end = -1;
  for (int32_t at = 0; at <= row.size && !next.empty();) {
    const auto [start, id, end] = next.top();
    if (start < at) {
      next.pop();
      if (!search(id, at)) return;
      continue;
    }
    if (end != last_end && !on_match(id, start, end)) break;
    last_end = end;
    at = start < end ? end : end + BytesAfterEmptyMatch(row, end, set_.options.binary);
  }
}

void Re2Search::FindGroups(uint32_t id, const RowText& row, int32_t start, int32_t end,
                           absl::Span<GroupSpan> groups) {
  const re2::StringPiece text = TextOf(row);
  std::vector<re2::StringPiece> found(groups.size() + 1);
  if (!Program(id).Match(text, start, end, RE2::ANCHOR_BOTH, found.data(),
                         static_cast<int>(found.size())))
    return;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (found[i + 1].data() == nullptr) continue;
    groups[i].start = static_cast<int32_t>(found[i + 1].data() - text.data());
    groups[i].end = groups[i].start + static_cast<int32_t>(found[i + 1].size());
  }
}

}  // namespace warpstring
