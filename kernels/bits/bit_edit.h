#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/bits/bit_script.h"
#include "kernels/core/state.h"

namespace warpstring {

// The columns of its result. Its row_count is the number of ops.
enum BitEditColumn : uint8_t {
  kBitValues,  // uint32_t, one for each kCount and kFind.
  kBitData,    // What the reads gave, each in whole bytes.
  kBitEditColumns,
};

// One message of EditBits, on the buffer in a State. The buffer is an array of words, each with its
// first bit on top, so that shifts need no byte swaps. Bits past its size are arbitrary.
class BitEdit final : public StatefulOperation {
 public:
  // The script and the state must outlive it. With `new_capacity_bytes`, the bits first move to new
  // memory with room for that many.
  BitEdit(const BitScript& script, BitPlan plan, State& state, int64_t new_capacity_bytes);

  const std::string& key() const override { return key_; }
  State& state() const override { return state_; }
  int64_t spare_bytes() const override;
  bool pays_on_gpu() const override;
  int64_t weight(bool on_gpu) const override;
  void RunCpu(Piece& piece) const override;
  void RunTurnsCuda(absl::Span<const Turn> turns, Workspace& workspace) const override;

  const BitPlan& plan() const { return plan_; }
  std::string_view data() const { return data_; }

 private:
  // False if the piece is to be left out.
  bool Begin(Piece& piece) const;

  BitPlan plan_;
  std::string_view data_;
  int64_t op_count_;
  State& state_;
  int64_t new_capacity_bytes_;
  std::string key_;
};

}  // namespace warpstring
