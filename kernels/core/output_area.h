#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/core/columns.h"
#include "kernels/core/spin.h"

namespace warpstring {

// Lays out a result's arrays in memory that a client owns, while its pieces still run in any order.
// It never reads that memory, except to move it. Thread-safe.
//
// A piece's place is known once all earlier pieces have been counted, which is usually before its
// own download. The arrays' sizes are known only at the end, so they share the area in the first
// piece's proportions, and move together if one outgrows its share.
class OutputArea {
 public:
  static constexpr int64_t kAlignment = 8;

  // What one piece adds to one array. An offsets column counts without its leading 0.
  struct Part {
    int64_t bytes = 0;
    int64_t advance = 0;  // By how much it raises the values of later pieces.

    bool operator==(const Part&) const = default;
  };
  using Parts = absl::InlinedVector<Part, 5>;

  // Where a part goes, and what to add to its 32-bit values.
  struct Place {
    char* target;
    uint32_t raise;
  };
  using Places = absl::InlinedVector<Place, 5>;

  OutputArea(absl::Span<char> memory, absl::Span<const ColumnKind> layout, int pieces);

  absl::Span<const ColumnKind> layout() const { return layout_; }
  int64_t size() const { return std::ssize(memory_); }

  // Counts a piece. If that gives places, the caller writes the piece there; otherwise it passes
  // the piece to Put later. It waits for earlier pieces, at most as long as that detour would take.
  std::optional<Places> Claim(int piece, const Parts& parts);

  // Counts a piece, and writes it as soon as it has a place. Returns how many bytes of columns this
  // call freed, of this piece or of others that waited.
  int64_t Put(int piece, int64_t rows, Columns columns);

  // Once every piece is written or put: where each array lies.
  absl::StatusOr<std::vector<absl::Span<char>>> Finish();

  absl::Status TooSmall(int64_t needed) const;

 private:
  using Starts = absl::InlinedVector<int64_t, 6>;

  struct Entry {
    std::optional<Parts> parts;
    Parts before;  // The sums over all earlier pieces, once those are counted.
    Columns waiting;
  };

  // These need the lock.
  void Count(int piece, const Parts& parts);
  void ShareOut(const Parts& first);
  std::optional<Places> PlacesOf(int piece) const;
  // Each array's start when they lie back to back at their present sizes, and then the end.
  Starts PackedStarts() const;
  void Pack(const Starts& starts);

  int64_t Aligned(int64_t offset) const;
  void Write(const Columns& columns, const Places& places) const;

  const absl::Span<char> memory_;
  const std::vector<ColumnKind> layout_;

  BriefMutex mutex_;
  std::vector<Entry> entries_;
  std::atomic<int> counted_ = 0;  // The pieces before this one.
  Parts totals_;                  // Over those.
  Starts starts_;                 // Of each array's share, and then the last one's end.
  std::vector<int> placeable_;    // Counted pieces whose columns wait to be written.
  bool too_small_ = false;
  bool changed_ = false;  // Whether a piece that ran twice was counted differently.
};

}  // namespace warpstring
