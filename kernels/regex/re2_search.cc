#include "kernels/regex/re2_search.h"

#include <re2/re2.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <queue>
#include <tuple>
#include <vector>

#include "kernels/regex/walk.h"

namespace warpstring {
namespace {

// Each may grow to kRe2Bytes.
constexpr size_t kMaxCompiled = 32;
// Reading the thread's clock is a system call, so it waits until this much may have been read.
constexpr int64_t kBytesBetweenClockReads = 1 << 20;
constexpr int64_t kBytesPerSearch = 1 << 10;

int64_t ThreadNanos() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

// RE2 takes a null pointer for no match at all.
re2::StringPiece TextOf(const RowText& row) {
  return {row.size == 0 ? "" : reinterpret_cast<const char*>(row.data),
          static_cast<size_t>(row.size)};
}

}  // namespace

const RE2& Re2Search::Program(uint32_t id) {
  if (set_.programs[id] != nullptr) return *set_.programs[id];
  if (compiled_.size() >= kMaxCompiled && !compiled_.contains(id))
    compiled_.erase(compiled_.begin());
  std::shared_ptr<const RE2>& program = compiled_[id];
  if (program == nullptr) program = CompileWithRe2(set_.sources[id], set_.options);
  return *program;
}

bool Re2Search::Occurs(uint32_t id, const RowText& row) {
  return Program(id).Match(TextOf(row), 0, row.size, RE2::UNANCHORED, nullptr, 0);
}

bool Re2Search::FindAll(absl::Span<const uint32_t> ids, const RowText& row, OnMatch on_match) {
  using Found = std::tuple<int32_t, uint32_t, int32_t>;  // The start, the regex and the end.
  std::priority_queue<Found, std::vector<Found>, std::greater<>> next;
  const re2::StringPiece text = TextOf(row);
  int64_t unclocked_bytes = 0;
  int64_t deadline = 0;
  const auto search = [&](uint32_t id, int32_t from) {
    unclocked_bytes += row.size - from + kBytesPerSearch;
    if (unclocked_bytes > kBytesBetweenClockReads) {
      unclocked_bytes = 0;
      const int64_t now = ThreadNanos();
      if (deadline == 0) deadline = now + set_.max_row_steps;
      if (now > deadline) return false;
    }
    re2::StringPiece found;
    if (Program(id).Match(text, from, text.size(), RE2::UNANCHORED, &found, 1)) {
      const auto start = static_cast<int32_t>(found.data() - text.data());
      next.emplace(start, id, start + static_cast<int32_t>(found.size()));
    }
    return true;
  };
  if (!std::ranges::all_of(ids, [&](uint32_t id) { return search(id, 0); })) return false;

  int32_t last_end = -1;
  for (int32_t at = 0; at <= row.size && !next.empty();) {
    const auto [start, id, end] = next.top();
    if (start < at) {
      next.pop();
      if (!search(id, at)) return false;
      continue;
    }
    if (end != last_end && !on_match(id, start, end)) break;
    last_end = end;
    at = start < end ? end : end + BytesAfterEmptyMatch(row, end, set_.options.binary);
  }
  return true;
}

}  // namespace warpstring
