#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "kernels/pipeline/host_rows.h"
#include "kernels/search/literal_set.h"

namespace warpstring {

struct HostHit {
  int32_t position;  // Within the row.
  int32_t row;
  uint32_t terminal;
};

// Finds the hits in a piece on the CPU, a window of bytes at a time, so that its memory does not
// grow with a row. The set and the rows must outlive it.
class HostScanner {
 public:
  HostScanner(const LiteralSet& set, const HostRows& rows);

  bool done() const { return begin_ == rows_.bytes(); }

  // The next window's hits, in order. Valid until the next call.
  absl::Span<const HostHit> ScanWindow();

 private:
  void MarkRowEdges(int32_t begin, int32_t end);
  template <int kStep, bool kAllDense>
  void FindStates(int32_t begin, int32_t end);
  void CollectHits(int32_t begin, int32_t end);

  const LiteralSet& set_;
  const HostRows& rows_;
  Automaton automaton_;
  int32_t window_bytes_;
  int32_t begin_ = 0;
  int32_t row_ = 0;
  // For each byte from edges_begin_ on: 0 if a scan enters a row there, and otherwise all ones.
  std::vector<int8_t> keep_;
  int32_t edges_begin_ = 0;
  std::unique_ptr<uint32_t[]> states_;  // After each byte of the window.
  std::vector<HostHit> hits_;
};

}  // namespace warpstring
