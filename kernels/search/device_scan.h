#pragma once

#include <cstdint>

#include "kernels/core/workspace.h"
#include "kernels/search/literal_set.h"

namespace warpstring {

// A thread reads 32 bytes at a time: one memory sector, and one word of each bitmap.
inline constexpr int32_t kGroupBytes = 32;

// How a scan divides its text. A thread takes one chunk, after warming up on the bytes before it.
struct Chunks {
  int32_t count;
  int32_t groups;  // In the text.
  int32_t groups_each;
  int32_t warm_up_groups;

  int64_t padded_groups() const { return int64_t{count} * groups_each; }

  // Entry i of neighbouring chunks lies side by side, so a warp's accesses coalesce.
  WS_HOST_DEVICE int64_t Slot(int32_t chunk, int32_t i) const { return int64_t{i} * count + chunk; }
};

Chunks PlanChunks(int32_t bytes, int32_t max_length);

struct ScanText {
  const uint8_t* data;
  int32_t bytes;
  const uint32_t* edges;  // A bit for each byte at which the scan enters a row.
};

// What a scan leaves for each chunk.
struct Findings {
  uint32_t* masks;   // For each group: the bytes that hit.
  uint32_t* states;  // For each hit, in the order of the scan. There is room for every byte.
  int32_t* counts;
};

void ScanAsync(const LiteralSet& set, const Automaton& automaton, const ScanText& text,
               const Chunks& chunks, const Findings& found, Workspace& workspace);

}  // namespace warpstring
