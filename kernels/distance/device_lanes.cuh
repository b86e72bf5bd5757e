#pragma once

// The quick way for short queries and short candidates. A thread holds 128 bits of queries: four of
// up to 32 characters, two of 64 or one of 128. A warp's threads cross the same candidates, so they
// read each character once and never diverge.

#include <cstdint>

#include "kernels/core/workspace.h"
#include "kernels/distance/device_best.cuh"
#include "kernels/distance/device_symbols.h"
#include "kernels/distance/myers.h"
#include "kernels/pipeline/device_rows.h"

namespace warpstring {

inline constexpr int32_t kLongestInLanes = 128;

// Some of the queries that a DeviceBest has, which start at `first_row` of the symbols.
struct QueryList {
  DeviceSymbols symbols;
  int32_t first_row;
  const int32_t* queries;
  int32_t count;

  WS_HOST_DEVICE const uint32_t* Row(int32_t query) const { return symbols.Row(first_row + query); }
  WS_HOST_DEVICE int32_t Size(int32_t query) const { return symbols.Size(first_row + query); }
};

// Queries that fit in words of one width, with their match table.
struct QueryLanes {
  QueryList list;
  int32_t word_bits;
  bool ascii;     // Whether the candidates are, so that the table needs no other entries.
  Vector* table;  // By entry, then by thread.

  WS_HOST_DEVICE int32_t threads() const {
    return DivideUp(list.count, kLongestInLanes / word_bits);
  }
  WS_HOST_DEVICE int32_t table_size() const {
    return threads() * (ascii ? MatchEntries::kAscii : MatchEntries::kAll);
  }
};

void FillMatchTableAsync(const QueryLanes& lanes, Workspace& workspace);

// Offers the short candidates of `count` slices.
void ScanSlicesAsync(const QueryLanes& lanes, const DeviceRows& candidates,
                     const uint32_t* slice_starts, int32_t count, const HitSink& sink,
                     Workspace& workspace);

}  // namespace warpstring
