#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/types/span.h"
#include "kernels/core/device_stream.h"
#include "kernels/search/automaton.h"
#include "kernels/search/search.h"

namespace warpstring {

// Compiled literals: the owner of an Automaton's arrays, which lie in one table so that a device
// takes them in one copy. Immutable.
class LiteralSet {
 public:
  // Holds a dictionary of 100,000 English words whole.
  static constexpr int64_t kDefaultDenseBytes = int64_t{56} << 20;

  // The literals have passed CheckLiterals. The shallowest states get dense rows, for as long as
  // those fit in `max_dense_bytes`. With ignore_case, A to Z share the classes of a to z, so for a
  // binary set it costs a scan nothing.
  LiteralSet(absl::Span<const std::string_view> literals, const LiteralOptions& options,
             int64_t max_dense_bytes = kDefaultDenseBytes);
  LiteralSet(absl::Span<const std::string_view> literals, MatchKind kind,
             int64_t max_dense_bytes = kDefaultDenseBytes)
      : LiteralSet(literals, LiteralOptions{.kind = kind}, max_dense_bytes) {}

  const std::shared_ptr<const DeviceTable>& table() const { return table_; }
  // The automaton within a copy of table().
  Automaton View(const uint32_t* table) const;

  // Bytes that no literal holds share one class.
  const ByteTable& classes() const { return classes_; }
  bool all_dense() const { return all_dense_; }
  // With either of these, search through HostOccurrences or FindOccurrences.
  bool folds_rows() const { return folds_rows_; }
  bool whole_word() const { return whole_word_; }
  int32_t pattern_count() const { return pattern_count_; }
  int32_t max_length() const { return max_length_; }
  // No other set in this process has had it.
  uint64_t serial() const { return serial_; }

 private:
  // Where each array starts in the table, in words. The terminals come first.
  struct Layout {
    int64_t ids, lengths, dense_terminals, dense, sparse, branches;
  };

  std::shared_ptr<const DeviceTable> table_;
  Layout layout_ = {};
  ByteTable classes_ = {};
  uint32_t stride_ = 0;
  uint32_t dense_states_ = 0;
  bool backwards_;
  bool folds_rows_;
  bool whole_word_;
  bool all_dense_ = true;
  int32_t pattern_count_;
  int32_t max_length_ = 0;
  uint64_t serial_;
};

}  // namespace warpstring
