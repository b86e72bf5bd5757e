#pragma once

#include <cstdint>
#include <utility>

#include "kernels/core/operation.h"
#include "kernels/search/matcher.h"
#include "kernels/search/search_stage.h"

namespace warpstring {

// A piece's columns, which are charged to its reply as they grow.
class Entries {
 public:
  Entries(Piece& piece, Report report) : piece_(piece), entry_bytes_(EntryBytes(report)) {}

  // Whether `count` more entries may be added. Small amounts are charged later, together.
  bool Admit(int64_t count) {
    uncharged_ += count * entry_bytes_;
    return uncharged_ < kChargeEveryBytes ? piece_.live() : Settle();
  }

  // The same for one entry and its groups.
  bool AdmitWithGroups(int64_t groups) {
    uncharged_ += kGroupOffsetBytes + groups * kGroupSpanBytes;
    return Admit(1);
  }

  bool Settle() { return piece_.Charge(std::exchange(uncharged_, 0)); }

  // Whether a report that is summed over the pieces may have `count` entries here.
  bool AdmitSummand(int64_t count) { return piece_.Hold(count * entry_bytes_); }

  void Add(SearchColumn column, uint32_t value) {
    AppendValue(piece_.outcome.columns[column], value);
  }
  void AddCount(uint64_t count) { AppendValue(piece_.outcome.columns[kSearchCounts], count); }

  void AddMatch(int32_t row, uint32_t id, int32_t start, uint32_t length) {
    Add(kSearchRows, row);
    Add(kSearchPatternIds, id);
    Add(kSearchStarts, start);
    Add(kSearchEnds, start + length);
  }

  // Those of the last match.
  void AddGroups(absl::Span<const GroupSpan> groups) {
    for (const GroupSpan& group : groups) {
      Add(kSearchGroupStarts, group.start);
      Add(kSearchGroupEnds, group.end);
    }
    Add(kSearchGroupOffsets, Values<int32_t>(piece_.outcome.columns[kSearchGroupEnds]).size());
  }

 private:
  static constexpr int64_t kChargeEveryBytes = 64 << 10;

  Piece& piece_;
  int64_t entry_bytes_;
  int64_t uncharged_ = 0;
};

}  // namespace warpstring
