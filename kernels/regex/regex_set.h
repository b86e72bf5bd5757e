#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/core/device_stream.h"
#include "kernels/regex/judge.h"
#include "kernels/regex/regex.h"
#include "kernels/regex/required_literals.h"
#include "kernels/regex/unit.h"
#include "kernels/search/literal_set.h"

namespace warpstring {

// Tests change these to reach every engine and limit with small cases.
struct RegexTuning {
  // In steps of an NFA, of which a core takes about 300 million a second.
  int64_t dfa_effort = 200'000'000;
  // A set with no more regexes is tried as one DFA, and others' DFAs hold no more.
  size_t regexes_per_dfa = 32;
  // A GPU gives a whole warp to an NFA with this many words of places.
  uint32_t min_warp_words = 3;
  // A DFA takes one step a byte, and an NFA one for every 32 places, and more for far edges.
  int64_t max_row_steps = int64_t{1} << 32;
};

// Decides from a row's literals which units have to scan it. For each 32 units there are
// kMaxClauses words, with a bit for each unit's clause.
struct UnitFilter {
  const uint32_t* open;      // The clauses that units do not have.
  const uint32_t* triggers;  // For each literal: its bit, counted through all the words.
  int32_t unit_words;

  WS_HOST_DEVICE int32_t clause_words() const { return unit_words * int32_t{kMaxClauses}; }

  // `seen` holds the clauses that the row meets, and may be null for none.
  WS_HOST_DEVICE uint32_t Passing(const uint32_t* seen, int32_t word) const {
    uint32_t units = ~0U;
    for (size_t i = word * kMaxClauses; i < (word + 1) * kMaxClauses; ++i) {
      units &= open[i] | (seen != nullptr ? seen[i] : 0);
    }
    return units;
  }
};

// Compiled regexes. Immutable.
struct RegexSet {
  static absl::StatusOr<std::shared_ptr<const RegexSet>> Compile(
      absl::Span<const std::string_view> regexes, const RegexOptions& options,
      const RegexTuning& tuning);

  // Both take table->data(), or a copy of that.
  RegexTables View(const uint32_t* words) const {
    return {words, reinterpret_cast<const Unit*>(words + units),
            reinterpret_cast<const RegexEntry*>(words + entries), options.binary};
  }
  UnitFilter Filter(const uint32_t* words) const {
    return {words + open_clauses, words + triggers, DivideUp(unit_count, 32)};
  }

  int32_t regex_count() const { return static_cast<int32_t>(sources.size()); }

  RegexOptions options;
  uint64_t serial = 0;  // No other set in this process has had it.
  int64_t max_row_steps = 0;

  std::shared_ptr<const DeviceTable> table;
  uint32_t units = 0;  // These four are indexes in the table.
  uint32_t entries = 0;
  uint32_t open_clauses = 0;
  uint32_t triggers = 0;
  int32_t unit_count = 0;
  int64_t steps_per_byte = 0;    // At most, if every unit scans a row.
  uint32_t most_walk_steps = 0;  // At one boundary.
  int32_t most_groups = 0;       // Of one regex.
  bool has_warp_units = false;

  std::shared_ptr<const LiteralSet> literals;  // Null if no unit has a clause.
  int64_t most_triggers_per_hit = 0;

  std::vector<CpuPattern> cpu_patterns;
  // By id. Only cpu_patterns have a program.
  std::vector<std::string> sources;
  std::vector<std::vector<std::string>> group_names;
  std::vector<int64_t> program_sizes;
  std::vector<Re2Program> programs;
};

}  // namespace warpstring
