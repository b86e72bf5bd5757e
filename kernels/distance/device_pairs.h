#pragma once

#include <cstdint>
#include <functional>

#include "kernels/core/workspace.h"
#include "kernels/device/portable.h"
#include "kernels/distance/device_symbols.h"

namespace warpstring {

// Two rows of DeviceSymbols.
struct SymbolPair {
  const uint32_t* pattern;  // The shorter.
  const uint32_t* text;
  int32_t pattern_size;
  int32_t text_size;

  WS_HOST_DEVICE static SymbolPair Of(const uint32_t* a, int32_t a_size, const uint32_t* b,
                                      int32_t b_size) {
    return a_size <= b_size ? SymbolPair{a, b, a_size, b_size} : SymbolPair{b, a, b_size, a_size};
  }

  // One that takes no work.
  WS_HOST_DEVICE static SymbolPair AtDistance(int32_t distance) {
    return {nullptr, nullptr, 0, distance};
  }
};

// Pairs each left row from `first` on with the one right row. If there is none, the left rows are
// taken in twos.
void ListRowPairsAsync(const DeviceSymbols& left, const DeviceSymbols& right, int32_t first,
                       int32_t count, SymbolPair* pairs, Workspace& workspace);

// Finds the distances of pairs of any lengths on the device, in short launches and in memory that
// it reuses.
class DevicePairs {
 public:
  // `expected` pairs are to come in all. Long work stops, with any result, once `wanted` is false.
  DevicePairs(int64_t expected, std::function<bool()> wanted, Workspace& workspace);

  // For a kernel to fill before each Measure.
  SymbolPair* pairs() const { return pairs_; }
  int32_t capacity() const { return capacity_; }

  // Writes the distances of the first `count` pairs, from distances[first_distance] on. It waits.
  void Measure(int32_t count, uint32_t* distances, int32_t first_distance);

 private:
  std::function<bool()> wanted_;
  Workspace& workspace_;
  int32_t capacity_;
  SymbolPair* pairs_;
  int64_t* threads_;  // For each pair, and then summed.
  int64_t* edges_;    // Likewise, the words that its tiles pass on.
  uint64_t* facts_;
  uint64_t* edge_words_ = nullptr;
  int64_t edge_capacity_ = 0;
};

}  // namespace warpstring
