#pragma once

// For steps on the device that leave most characters alone. A first pass, with a thread for each
// vector, notes the others in a bitmap. Later passes take a word of that each, and visit only
// those.

#include <cstdint>

#include "kernels/device/launch.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/splice.h"

namespace warpstring {

WS_DEVICE bool IsAsciiVector(const Vector& vector) {
  return ((vector.words[0] | vector.words[1] | vector.words[2] | vector.words[3]) & 0x80808080) ==
         0;
}

// A bit for each of the four bytes that may start a character above ASCII.
WS_DEVICE uint32_t LeadsOfWord(uint32_t word) {
  return (word & word << 1 & 0x80808080) * 0x00204081 >> 28;
}

// The same for the first `bytes` of a vector.
WS_DEVICE uint32_t LeadsOfVector(const Vector& vector, int32_t bytes) {
  uint32_t leads = 0;
  WS_UNROLL
  for (int i = 0; i < Vector::kWords; ++i) leads |= LeadsOfWord(vector.words[i]) << (4 * i);
  return leads & ((1U << Min(bytes, Vector::kBytes)) - 1);
}

// Looking first keeps millions of threads from queueing at one address.
WS_DEVICE void RaiseFlag(uint32_t* flag) {
  if (*flag == 0) AtomicOr(flag, 1);
}

// The row that holds a position, for positions that only rise.
struct RisingRow {
  int32_t index;
  int32_t begin;
  int32_t end;

  static WS_DEVICE RisingRow At(const RowFinder& finder, int32_t position) {
    const int32_t row = finder.RowAt(position);
    return {row, finder.offsets[row], finder.offsets[row + 1]};
  }

  WS_DEVICE void MoveTo(const RowFinder& finder, int32_t position) {
    if (position < end) return;
    *this = {index + 1, end, finder.offsets[index + 2]};
    if (position >= end) *this = At(finder, position);
  }

  WS_DEVICE int32_t size() const { return end - begin; }
};

// A bit for each byte of the rows.
class NotedBytes {
 public:
  static constexpr int32_t kWordBytes = 64;

  NotedBytes(int32_t bytes, Workspace& workspace)
      : bytes_(bytes), bits_(workspace.Allocate<uint64_t>(words())) {}

  WS_HOST_DEVICE int32_t words() const { return DivideUp(bytes_, kWordBytes); }

  // The first pass calls this for every vector.
  WS_DEVICE void SetVector(int32_t vector, uint32_t bits) const {
    StoreAligned(bits_, vector, static_cast<uint16_t>(bits));
  }

  WS_DEVICE uint64_t Word(int32_t word) const {
    const int32_t beyond = Max((word + 1) * kWordBytes - bytes_, 0);
    return bits_[word] & (~uint64_t{0} >> beyond);
  }

  // Only for the thread that has the position's word.
  WS_DEVICE void Clear(int32_t position) const {
    bits_[position / kWordBytes] &= ~(uint64_t{1} << (position % kWordBytes));
  }

  // Calls visit(position, row) for each noted byte of a word, in order.
  template <typename Visit>
  WS_DEVICE void ForEachIn(int32_t word, const RowFinder& finder, Visit visit) const {
    uint64_t bits = Word(word);
    if (bits == 0) return;
    RisingRow row = RisingRow::At(finder, word * kWordBytes + LowestOne(bits));
    for (; bits != 0; bits &= bits - 1) {
      const int32_t position = word * kWordBytes + LowestOne(bits);
      row.MoveTo(finder, position);
      visit(position, row);
    }
  }

 private:
  int32_t bytes_;
  uint64_t* bits_;
};

// DeviceEdits while they are written.
struct EditArrays {
  EditArrays(int32_t edits, Workspace& workspace)
      : rows(workspace.Allocate<int32_t>(edits)),
        starts(workspace.Allocate<int32_t>(edits)),
        ends(workspace.Allocate<int32_t>(edits)),
        inserts(workspace.Allocate<Insert>(edits)),
        count(edits) {}

  DeviceEdits View() const { return {rows, starts, ends, inserts, count}; }

  int32_t* rows;
  int32_t* starts;
  int32_t* ends;
  Insert* inserts;
  int32_t count;
};

// For a step that counts its output, when that has the input's size. A request's limit holds for
// the sum of its pieces, of which others may grow.
inline void ClaimSameSize(DeviceBatch& batch) {
  for (size_t p = 0; p < batch.pieces().size(); ++p) {
    batch.pieces()[p]->ClaimForStep(batch.step(),
                                    batch.piece_bytes()[p + 1] - batch.piece_bytes()[p]);
  }
}

}  // namespace warpstring
