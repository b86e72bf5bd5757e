#pragma once

#include <cstdint>
#include <memory>

#include "kernels/pipeline/step.h"
#include "kernels/unicode/normal_table.h"

namespace warpstring {

// Finds the stretches of the rows that may not be normal, rewrites only those, and splices them in.
class NormalStep final : public Step {
 public:
  explicit NormalStep(Normalization kind)
      : kind_(kind), table_(NormalTableFor(kind)), compositions_(SharedCompositionTable()) {}

  std::string Key() const override;
  bool counts_output() const override { return true; }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  Normalization kind_;
  std::shared_ptr<const DeviceTable> table_;
  std::shared_ptr<const DeviceTable> compositions_;
};

}  // namespace warpstring
