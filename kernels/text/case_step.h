#pragma once

#include <cstdint>
#include <memory>

#include "kernels/pipeline/step.h"
#include "kernels/unicode/case_table.h"

namespace warpstring {

// Nearly every character keeps its size, so one pass changes those where they lie. The few others
// are spliced in afterwards.
class CaseStep final : public Step {
 public:
  explicit CaseStep(CaseChange change) : change_(change), table_(CaseTableFor(change)) {}

  std::string Key() const override;
  // Its bound of three times the input would refuse requests that fit easily.
  bool counts_output() const override { return true; }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  // The first of the 26 ASCII letters that change.
  uint8_t first_letter() const { return change_ == CaseChange::kUpper ? 'a' : 'A'; }

  CaseChange change_;
  std::shared_ptr<const DeviceTable> table_;
};

}  // namespace warpstring
