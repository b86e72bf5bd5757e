#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "kernels/search/case_fold.h"
#include "kernels/search/host_scan.h"

namespace warpstring {

// A HostScanner that honours all of a set's options. The set and the rows must outlive it.
class HostOccurrences {
 public:
  HostOccurrences(const LiteralSet& set, const HostRows& rows);
  HostOccurrences(const HostOccurrences&) = delete;
  HostOccurrences& operator=(const HostOccurrences&) = delete;

  // As a HitSource. Positions, and the lengths in the automaton, are those of the folded rows.
  std::optional<absl::Span<const HostHit>> NextHits();

  Unfolder unfolder() const;

 private:
  struct FoldedRows {
    HostRows rows;
    std::vector<int32_t> lost;
  };

  static std::optional<FoldedRows> Fold(const HostRows& rows);

  const LiteralSet& set_;
  const HostRows& rows_;
  std::optional<FoldedRows> folded_;
  const HostRows& scanned_;
  HostScanner scanner_;
  std::vector<HostHit> kept_;
};

}  // namespace warpstring
