#include "kernels/regex/row_search.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/regex/dfa_strands.h"

namespace warpstring {
namespace {

// Matches are found a stretch at a time, so that the traces stay in the cache whatever the row.
constexpr int64_t kTraceWords = 256 << 10;
constexpr int64_t kMinStretch = 256;
constexpr int32_t kMaxStretch = 16 << 10;

template <typename T>
void GrowTo(std::vector<T>& values, size_t size) {
  if (values.size() < size) values.resize(size);
}

absl::Status TooCostly(int64_t limit, bool by_re2, int32_t row) {
  return LimitExceeded(
      absl::StrCat(
          "searching the row takes more than the limit of ", limit, " steps; ",
          by_re2 ? "RE2 may read it again for each match, so rewrite the set's cpu_patterns, or "
                 : "",
          "send shorter rows or fewer regexes"),
      {.reason = "SEARCH_TOO_COSTLY", .field = "input", .row = row});
}

}  // namespace

RowSearch::RowSearch(const RegexSet& set, const HostRows& rows, const Piece& piece,
                     int32_t most_groups)
    : set_(set),
      tables_(set.View(set.table->data())),
      rows_(rows),
      piece_(piece),
      most_groups_(most_groups),
      filter_(set, rows),
      re2_(set),
      cache_(NfaCache::OfThisThread()),
      is_occurring_(set.regex_count()) {
  cache_.Use(set.serial);
}

bool RowSearch::Next() {
  if (stopped_ || !filter_.Next()) return false;
  const absl::Span<const uint8_t> text = rows_.Row(row());
  text_ = {text.data(), static_cast<int32_t>(text.size())};
  copied_ = false;
  steps_ = 0;
  return true;
}

bool RowSearch::Spend(int64_t steps) {
  steps_ += steps;
  if (steps_ > set_.max_row_steps && !stopped_) {
    status_ = TooCostly(set_.max_row_steps, copied_, row());
  }
  stopped_ = !status_.ok() || !piece_.wanted();
  return !stopped_;
}

uint32_t* RowSearch::StartState(const Unit& unit) {
  GrowTo(state_, 2 * unit.state_words);
  SetIdle(unit, text_, text_.size, state_.data());
  return state_.data();
}

bool RowSearch::OccursWithRe2(const Unit& unit) {
  if (!std::exchange(copied_, true)) {
    own_text_.assign(text_.data, text_.data + text_.size);
    text_.data = reinterpret_cast<const uint8_t*>(own_text_.data());
  }
  if (!Spend(unit.cost * (text_.size + int64_t{1}))) return false;
  return re2_.Occurs(tables_.words[unit.regexes + 1], text_);
}

template <typename OnList>
int64_t RowSearch::ScanForLists(const Unit& unit, Stretch stretch, uint32_t* state,
                                OnList on_list) {
  const Stretch rest = unit.engine == Engine::kDfa
                           ? ScanDfaInStrands(tables_, unit, text_, stretch, *state, on_list)
                           : stretch;
  return stretch.size() - rest.size() +
         cache_.Scan<false>(tables_, unit, text_, rest, state, nullptr,
                            [&](int32_t /*at*/, uint32_t list) { on_list(list); });
}

void RowSearch::FindOccurring(bool one_is_enough) {
  for (const uint32_t id : occurring_) is_occurring_[id] = false;
  occurring_.clear();
  uint32_t last_list = kNoRegexes;
  const auto note = [&](uint32_t list) {
    if (std::exchange(last_list, list) == list) return;
    tables_.ForEachIn(list, [&](uint32_t id) {
      if (!is_occurring_[id]) occurring_.push_back(id);
      is_occurring_[id] = true;
    });
  };
  for (const uint32_t index : filter_.units()) {
    const Unit& unit = tables_.units[index];
    const size_t enough = one_is_enough ? 1 : occurring_.size() + tables_.words[unit.regexes];
    if (occurring_.size() >= enough || stopped_) return;
    if (unit.engine == Engine::kRe2) {
      if (OccursWithRe2(unit)) note(unit.regexes);
      continue;
    }
    uint32_t* state = StartState(unit);
    for (int32_t i = CountStretches(text_.size, kMaxStretch);
         i-- > 0 && occurring_.size() < enough;) {
      const Stretch stretch = StretchOf(i, text_.size, kMaxStretch);
      if (!Spend(ScanForLists(unit, stretch, state, note))) return;
    }
  }
}

bool RowSearch::AnyOccurs() {
  FindOccurring(true);
  return !occurring_.empty();
}

const std::vector<uint32_t>& RowSearch::OccurringRegexes() {
  FindOccurring(false);
  std::ranges::sort(occurring_);
  return occurring_;
}

void RowSearch::KeepUnitsThatMatch(int32_t stretch_size) {
  checkpoints_.clear();
  std::erase_if(units_, [&](uint32_t index) {
    const Unit& unit = tables_.units[index];
    const size_t size_before = checkpoints_.size();
    uint32_t* state = StartState(unit);
    bool matches = false;
    for (int32_t i = CountStretches(text_.size, stretch_size); i-- > 0 && !stopped_;) {
      checkpoints_.insert(checkpoints_.end(), state, state + unit.state_words);
      Spend(ScanForLists(unit, StretchOf(i, text_.size, stretch_size), state,
                         [&](uint32_t /*list*/) { matches = true; }));
    }
    if (!matches) checkpoints_.resize(size_before);
    return !matches;
  });
}

void RowSearch::TraceStretch(int32_t index, int32_t stretch_size, uint32_t only) {
  const Stretch stretch = StretchOf(index, text_.size, stretch_size);
  const int64_t stretches = CountStretches(text_.size, stretch_size);
  marks_.assign(DivideUp(stretch.size(), 32), 0);
  trace_starts_.assign(1, 0);
  int64_t first_checkpoint = 0;
  for (const uint32_t unit_index : units_) {
    const Unit& unit = tables_.units[unit_index];
    uint32_t* state = StartState(unit);
    if (stretches > 1) {
      CopyWords(&checkpoints_[first_checkpoint + (stretches - 1 - index) * unit.state_words],
                unit.state_words, state);
      first_checkpoint += stretches * unit.state_words;
    }
    const int64_t begin = trace_starts_.back();
    const int64_t end = begin + int64_t{stretch.size()} * unit.state_words;
    GrowTo(traces_, end);
    // In a longer row, a match may be under way that started in an earlier stretch.
    bool needed = stretches > 1;
    const auto mark = [&, marks = marks_.data()](int32_t at, uint32_t list) {
      if (only != kAnyRegex && !tables_.Lists(list, only)) return;
      const uint32_t bit = at - stretch.begin;
      marks[bit / 32] |= 1U << bit % 32;
      needed = true;
    };
    if (!Spend(cache_.Scan<true>(tables_, unit, text_, stretch, state, &traces_[begin], mark)))
      return;
    trace_starts_.push_back(needed ? end : begin);
  }
}

int32_t RowSearch::ClearGroups(uint32_t id) {
  const int32_t count = std::min(tables_.regexes[id].group_count, most_groups_);
  groups_.assign(count, {});
  return count;
}

void RowSearch::FindMatchesWithRe2(uint32_t only, OnMatch on_match) {
  const absl::Span<const uint32_t> ids =
      only == kAnyRegex ? absl::MakeConstSpan(OccurringRegexes()) : absl::MakeConstSpan(&only, 1);
  re2_.FindAll(
      ids, text_, [this](int64_t steps) { return Spend(steps); },
      [&](uint32_t id, int32_t start, int32_t end) {
        if (const int64_t groups = ClearGroups(id); groups > 0) {
          // RE2 may copy the groups at each instruction, several of them in a step.
          if (!Spend((end - start + 1) * set_.program_sizes[id] * (1 + groups / 8))) return false;
          re2_.FindGroups(id, text_, start, end, absl::MakeSpan(groups_));
        }
        return on_match(id, start, end);
      });
}

bool RowSearch::Walk(const RowTraces& traces, int32_t end, OnMatch on_match) {
  bool wanted = true;
  int64_t cleared = 0;
  const auto on_start = [&](uint32_t id, int32_t start) {
    match_.id = id;
    match_.start = start;
    if (most_groups_ > 0 && wanted) cleared += ClearGroups(id);
  };
  const auto on_tag = [&](uint32_t bound, int32_t at) {
    if (bound / 2 >= groups_.size()) return;
    GroupSpan& group = groups_[bound / 2];
    // Setting both keeps a group whole even if changing bytes cut the walk short.
    if (bound % 2 == 0) group.start = at;
    group.end = at;
  };
  const auto on_end = [&](int32_t at) { wanted = wanted && on_match(match_.id, match_.start, at); };
  const int64_t steps =
      most_groups_ > 0 ? WalkUntil(tables_, text_, traces, end, walk_, on_start, on_end, on_tag)
                       : WalkUntil(tables_, text_, traces, end, walk_, on_start, on_end);
  return Spend(steps + cleared) && wanted;
}

void RowSearch::FindMatches(uint32_t only, OnMatch on_match) {
  units_.clear();
  bool needs_re2 = false;
  int64_t state_words = 1;
  for (const uint32_t index : filter_.units()) {
    const Unit& unit = tables_.units[index];
    if (only != kAnyRegex && index != tables_.regexes[only].unit) continue;
    if (unit.engine == Engine::kRe2) {
      needs_re2 = needs_re2 || OccursWithRe2(unit);
    } else {
      units_.push_back(index);
      state_words += unit.state_words;
    }
  }
  if (needs_re2) return FindMatchesWithRe2(only, on_match);

  const auto stretch_size = static_cast<int32_t>(
      std::clamp<int64_t>(kTraceWords / state_words, kMinStretch, kMaxStretch));
  const int32_t stretches = CountStretches(text_.size, stretch_size);
  if (stretches > 1) KeepUnitsThatMatch(stretch_size);
  walk_ = {};
  for (int32_t i = 0; i < stretches && !units_.empty() && !stopped_; ++i) {
    TraceStretch(i, stretch_size, only);
    if (stopped_) return;
    const Stretch stretch = StretchOf(i, text_.size, stretch_size);
    const RowTraces traces = {.units = units_.data(),
                              .starts = trace_starts_.data(),
                              .count = static_cast<int32_t>(units_.size()),
                              .states = traces_.data(),
                              .origin = stretch.begin,
                              .marks = marks_.data(),
                              .origin_bit = 0,
                              .only = only};
    if (!Walk(traces, stretch.end, on_match)) return;
  }
}

}  // namespace warpstring
