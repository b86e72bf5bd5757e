// Divides a set into units, and gives each the best engine that fits.

#include "kernels/regex/regex_set.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/regex/graph.h"
#include "kernels/regex/table_writer.h"
#include "kernels/regex/unit_builder.h"
#include "kernels/regex/warp_tables.h"

namespace warpstring {
namespace {

// Together these bound the memory of a compilation at some hundreds of megabytes.
constexpr int64_t kMaxInstructions = 2 << 20;
constexpr int64_t kMaxRanges = 4 << 20;
constexpr int64_t kGraphEffort = 64 << 20;
constexpr size_t kMaxTableWords = 32 << 20;
constexpr size_t kMaxFilterLiterals = 200'000;
// Dividing characters into classes takes time in the product of a regex's sets and ranges.
constexpr int64_t kMaxAlphabetEffort = 64 << 20;
// At worst RE2 runs every instruction for every byte, and each takes about as long as this.
constexpr int64_t kStepsPerInstruction = 4;
// The limits above stop every set that we know of much sooner.
constexpr std::chrono::seconds kMaxTime(30);

absl::Status SetTooLarge(const std::string& why) {
  return LimitExceeded(why + "; split the set",
                       {.reason = "PATTERN_SET_TOO_LARGE", .field = "patterns"});
}

class SetCompiler {
 public:
  SetCompiler(const RegexOptions& options, const RegexTuning& tuning, RegexSet& set)
      : tuning_(tuning), set_(set), dfa_effort_(tuning.dfa_effort) {
    static std::atomic<uint64_t> serial = 0;
    set.options = options;
    set.serial = ++serial;
    set.max_row_steps = tuning.max_row_steps;
  }

  absl::Status Add(std::string_view regex) {
    WS_RETURN_IF_ERROR(CheckTime());
    absl::StatusOr<JudgedRegex> judged = JudgeRegex(regex, set_.options, set_.regex_count());
    if (!judged.ok()) return judged.status();
    int64_t ranges = 0;
    for (const RuneSet& runes : judged->syntax.classes) ranges += std::ssize(runes.ranges());
    instructions_ += judged->program_size;
    ranges_ += ranges;
    if (instructions_ > kMaxInstructions || ranges_ > kMaxRanges) {
      return SetTooLarge(absl::StrCat("the regexes need more than the limit of ", kMaxInstructions,
                                      " RE2 instructions or ", kMaxRanges, " character ranges"));
    }
    set_.sources.push_back(std::move(judged->source));
    set_.group_names.push_back(std::move(judged->group_names));
    set_.program_sizes.push_back(judged->program_size);
    std::vector<Clause> clauses = RequiredLiterals(judged->syntax);
    size_t kept = 0;
    while (kept < clauses.size() && clauses[kept].size() <= literals_left_) {
      literals_left_ -= clauses[kept++].size();
    }
    clauses.resize(kept);
    clauses_.push_back(std::move(clauses));
    graphs_.push_back(ranges * std::ssize(judged->syntax.classes) > kMaxAlphabetEffort
                          ? RegexGraph{.obstacle = kTooLargeForGpu}
                          : BuildGraph(std::move(judged->syntax), graph_effort_));
    return absl::OkStatus();
  }

  absl::Status Finish() {
    for (const std::vector<std::string>& names : set_.group_names) {
      entries_.push_back({.group_count = static_cast<int32_t>(names.size())});
      set_.most_groups = std::max(set_.most_groups, entries_.back().group_count);
    }
    set_.programs.resize(graphs_.size());
    regexes_left_ = graphs_.size();
    std::vector<uint32_t> all(graphs_.size());
    std::iota(all.begin(), all.end(), 0);
    if (all.size() < 2 || all.size() > tuning_.regexes_per_dfa || !TryDfa(all)) {
      WS_RETURN_IF_ERROR(AddUnits(all));
    }
    std::ranges::sort(set_.cpu_patterns, {}, &CpuPattern::id);
    WriteFilter();
    set_.unit_count = static_cast<int32_t>(units_.size());
    set_.units = AppendArray(table_, units_);
    set_.entries = AppendArray(table_, entries_);
    table_.resize(table_.size() + kMaxWarpWords);  // A warp reads past the end of a set.
    table_.shrink_to_fit();
    set_.table = std::make_shared<DeviceTable>(std::move(table_));
    return absl::OkStatus();
  }

 private:
  absl::Status CheckTime() const {
    if (std::chrono::steady_clock::now() - start_ < kMaxTime) return absl::OkStatus();
    return SetTooLarge(absl::StrCat("the regexes did not compile in ", kMaxTime.count(), " s"));
  }

  // A regex with required literals scans few rows, and does so alone. The others share DFAs.
  absl::Status AddUnits(const std::vector<uint32_t>& ids) {
    std::vector<uint32_t> group;
    for (const uint32_t id : ids) {
      WS_RETURN_IF_ERROR(CheckTime());
      if (!clauses_[id].empty() || !graphs_[id].obstacle.empty()) {
        AddGroup({id});
        continue;
      }
      group.push_back(id);
      if (group.size() >= tuning_.regexes_per_dfa) AddGroup(std::exchange(group, {}));
    }
    if (!group.empty()) AddGroup(group);
    return absl::OkStatus();
  }

  void AddGroup(const std::vector<uint32_t>& ids) {
    if (TryDfa(ids)) return;
    if (ids.size() > 1) {
      const auto middle = ids.begin() + std::ssize(ids) / 2;
      AddGroup({ids.begin(), middle});
      AddGroup({middle, ids.end()});
    } else if (!TryNfa(ids.front())) {
      AddForRe2(ids.front());
    }
  }

  bool Fits(const std::vector<uint32_t>& ids) const {
    int64_t places = 0;
    for (const uint32_t id : ids) {
      if (!graphs_[id].obstacle.empty()) return false;
      places += std::ssize(graphs_[id].places);
    }
    return places <= RegexGraph::kMaxPlaces && table_.size() < kMaxTableWords;
  }

  // Most regexes need a fraction of their even share, so each may take several times that.
  bool TryDfa(const std::vector<uint32_t>& ids) {
    const int64_t share = dfa_effort_ * std::ssize(ids) / regexes_left_;
    const int64_t allowed = std::min({8 * share, dfa_effort_, tuning_.dfa_effort / 8});
    if (allowed <= 0 || !Fits(ids)) return false;
    const UnitBuilder builder(graphs_, ids);
    int64_t left = allowed;
    const std::optional<Unit> unit = builder.WriteDfa(left, table_, absl::MakeSpan(entries_));
    dfa_effort_ -= allowed - left;
    if (unit) AddUnit(*unit, ids, builder.most_walk_steps());
    return unit.has_value();
  }

  bool TryNfa(uint32_t id) {
    if (!Fits({id})) return false;
    const UnitBuilder builder(graphs_, {id});
    std::optional<Unit> unit = builder.WriteNfa(table_, absl::MakeSpan(entries_));
    if (!unit) return false;
    const RegexGraph& graph = graphs_[id];
    unit->span = LongestShortMatch(graph);
    unit->anchored = IsAnchored(graph) ? 1 : 0;
    if (unit->live_words >= tuning_.min_warp_words)
      PrepareForWarp(graph.places.size(), *unit, table_);
    set_.has_warp_units |= unit->far_rows != 0;
    AddUnit(*unit, {id}, builder.most_walk_steps());
    return true;
  }

  void AddForRe2(uint32_t id) {
    const std::string_view obstacle = graphs_[id].obstacle;
    set_.cpu_patterns.push_back({id, obstacle.empty() ? kTooLargeForGpu : obstacle});
    set_.programs[id] = CompileWithRe2(set_.sources[id], set_.program_sizes[id], set_.options);
    const auto cost = static_cast<uint32_t>(kStepsPerInstruction * set_.program_sizes[id]);
    AddUnit({.engine = Engine::kRe2, .regexes = AppendList(table_, {id}), .cost = cost}, {id}, 0);
  }

  void AddUnit(const Unit& unit, const std::vector<uint32_t>& ids, uint32_t most_walk_steps) {
    std::vector<Clause> clauses = std::move(clauses_[ids.front()]);
    for (size_t i = 1; i < ids.size() && !clauses.empty(); ++i) {
      const std::vector<Clause>& others = clauses_[ids[i]];
      clauses.resize(others.empty() ? 0 : 1);
      if (!others.empty()) clauses[0].insert(clauses[0].end(), others[0].begin(), others[0].end());
    }
    unit_clauses_.push_back(std::move(clauses));
    for (const uint32_t id : ids) entries_[id].unit = units_.size();
    units_.push_back(unit);
    regexes_left_ -= std::ssize(ids);
    set_.steps_per_byte += unit.cost;
    set_.most_walk_steps = std::max(set_.most_walk_steps, most_walk_steps);
  }

  void WriteFilter() {
    std::vector<uint32_t> open(DivideUp<size_t>(units_.size(), 32) * kMaxClauses);
    std::vector<uint32_t> triggers;
    std::vector<std::string_view> literals;
    absl::flat_hash_map<std::string_view, int64_t> copies;
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      for (size_t clause = 0; clause < kMaxClauses; ++clause) {
        const size_t word = unit / 32 * kMaxClauses + clause;
        if (clause >= unit_clauses_[unit].size()) {
          open[word] |= 1U << unit % 32;
          continue;
        }
        for (const std::string& literal : unit_clauses_[unit][clause]) {
          literals.emplace_back(literal);
          triggers.push_back(word * 32 + unit % 32);
          set_.most_triggers_per_hit =
              std::max(set_.most_triggers_per_hit, ++copies[literal] * int64_t{kMaxRequiredBytes});
        }
      }
    }
    set_.open_clauses = AppendArray(table_, open);
    set_.triggers = AppendArray(table_, triggers);
    if (literals.empty()) return;
    set_.literals = std::make_shared<LiteralSet>(
        literals,
        LiteralOptions{.kind = MatchKind::kOverlapping, .ignore_case = true, .binary = true});
  }

  const RegexTuning tuning_;
  RegexSet& set_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  int64_t instructions_ = 0;
  int64_t ranges_ = 0;
  int64_t graph_effort_ = kGraphEffort;
  int64_t dfa_effort_;
  size_t literals_left_ = kMaxFilterLiterals;
  int64_t regexes_left_ = 0;

  // By id.
  std::vector<RegexGraph> graphs_;
  std::vector<std::vector<Clause>> clauses_;
  std::vector<RegexEntry> entries_;

  DeviceTable table_ = {0};  // kNoRegexes.
  std::vector<Unit> units_;
  std::vector<std::vector<Clause>> unit_clauses_;
};

}  // namespace

absl::Status CheckRegexes(absl::Span<const std::string_view> regexes) {
  if (std::ssize(regexes) > kMaxRegexes) {
    return LimitExceeded(
        absl::StrCat("the set has ", regexes.size(), " regexes, over the limit of ", kMaxRegexes),
        {.reason = "TOO_MANY_PATTERNS", .field = "patterns", .needed = std::ssize(regexes)});
  }
  int64_t total = 0;
  for (int64_t id = 0; id < std::ssize(regexes); ++id) {
    const int64_t size = std::ssize(regexes[id]);
    if (size > kMaxRegexBytes) {
      return LimitExceeded(
          absl::StrCat("a regex has ", size, " bytes, over the limit of ", kMaxRegexBytes),
          {.reason = "PATTERN_TOO_LARGE", .field = "patterns", .index = id, .needed = size});
    }
    total += size;
  }
  if (total > kMaxRegexSetBytes) {
    return LimitExceeded(absl::StrCat("the regexes have ", total,
                                      " bytes in all, over the limit of ", kMaxRegexSetBytes),
                         {.reason = "PATTERN_SET_TOO_LARGE", .field = "patterns", .needed = total});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const RegexSet>> RegexSet::Compile(
    absl::Span<const std::string_view> regexes, const RegexOptions& options,
    const RegexTuning& tuning) {
  WS_RETURN_IF_ERROR(CheckRegexes(regexes));
  auto set = std::make_shared<RegexSet>();
  SetCompiler compiler(options, tuning, *set);
  for (const std::string_view regex : regexes) WS_RETURN_IF_ERROR(compiler.Add(regex));
  WS_RETURN_IF_ERROR(compiler.Finish());
  return set;
}

absl::StatusOr<std::shared_ptr<const RegexSet>> CompileRegexes(
    absl::Span<const std::string_view> regexes, const RegexOptions& options) {
  return RegexSet::Compile(regexes, options, {});
}

int64_t MemoryBytes(const RegexSet& set) {
  size_t bytes = sizeof(set) + set.table->size() * sizeof(uint32_t);
  for (size_t id = 0; id < set.sources.size(); ++id) {
    bytes += sizeof(std::string) + sizeof(int64_t) + sizeof(Re2Program);
    bytes += set.sources[id].size() + set.programs[id].max_bytes;
    bytes += sizeof(std::vector<std::string>);
    for (const std::string& name : set.group_names[id]) bytes += sizeof(std::string) + name.size();
  }
  return static_cast<int64_t>(bytes) + (set.literals != nullptr ? MemoryBytes(*set.literals) : 0);
}

const std::vector<CpuPattern>& CpuPatterns(const RegexSet& set) { return set.cpu_patterns; }

const std::vector<std::string>& GroupNames(const RegexSet& set, uint32_t id) {
  return set.group_names[id];
}

}  // namespace warpstring
