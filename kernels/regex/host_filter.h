#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "kernels/regex/regex_set.h"
#include "kernels/search/host_scan.h"

namespace warpstring {

// Goes through the rows that some unit has to scan, on the CPU. The set and the rows must outlive
// it.
class HostFilter {
 public:
  HostFilter(const RegexSet& set, const HostRows& rows);

  // Moves to the next such row, if there is one.
  bool Next();

  int32_t row() const { return row_; }
  // Ascending.
  const std::vector<uint32_t>& units() const { return has_hits_ ? passing_ : unfiltered_; }

 private:
  // The row of the next hit, or the number of rows.
  int32_t NextHitRow();
  void TakeHitsOfRow();
  void ListPassing(std::vector<uint32_t>& units) const;

  const HostRows& rows_;
  UnitFilter filter_;
  Automaton automaton_ = {};
  std::optional<HostScanner> scanner_;
  absl::Span<const HostHit> hits_;
  int32_t row_ = -1;
  bool has_hits_ = false;
  std::vector<uint32_t> seen_;
  absl::flat_hash_map<uint32_t, int32_t> rows_seen_;  // By terminal: 1 + the last row with it.
  std::vector<uint32_t> unfiltered_;
  std::vector<uint32_t> passing_;
};

}  // namespace warpstring
