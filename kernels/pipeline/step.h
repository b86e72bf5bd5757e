#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "kernels/core/operation.h"
#include "kernels/pipeline/host_rows.h"

namespace warpstring {

class DeviceBatch;

// A row that a step cannot take.
struct RowFault {
  int32_t row = 0;
  uint8_t cause = 0;  // The step's own code.
};

// One step's turn at a piece on the CPU.
class StepRun {
 public:
  StepRun(Piece& piece, int index) : piece_(piece), index_(index) {}

  // Long work should stop once it is no longer wanted.
  const Piece& piece() const { return piece_; }

  // Asks for room for the step's rows, which will have at least `bytes` in all. After a refusal the
  // piece has failed, and the step should just return.
  [[nodiscard]] bool Claim(int64_t bytes) const { return piece_.ClaimForStep(index_, bytes); }

 private:
  Piece& piece_;
  int index_;
};

// Turns rows into as many new rows. Immutable.
class Step {
 public:
  virtual ~Step() = default;

  // Equal only for steps that do the same.
  virtual std::string Key() const = 0;

  // Whether the output's size has no useful bound, so that the step counts it and asks before it
  // allocates: with StepRun::Claim on the CPU, and with ClaimRows on the device.
  virtual bool counts_output() const { return false; }

  // For other steps: the most bytes that rows of `bytes` in all can become. Growth must be in
  // proportion, so that the bounds of a request's pieces add up to its own.
  virtual int64_t MaxOutputBytes(int64_t bytes) const { return bytes; }

  // Bytes of its largest working buffer for a byte of input, where that is well above 1.
  virtual int64_t expansion() const { return 1; }

  // At the first bad row it returns an error that names it, leaving only the results of the rows
  // before it. The pipeline adds the field and the index.
  virtual absl::Status RunCpu(HostRows& rows, const StepRun& run) const = 0;

  // Reports bad rows to batch.faults(), and gives them any result within its bound. It may hand
  // pieces to the CPU.
  virtual void RunCuda(DeviceBatch& batch) const = 0;

  // The error for a fault of this step, with its row. OK for none.
  absl::Status StatusOf(const std::optional<RowFault>& fault) const;

 protected:
  virtual absl::Status Explain(uint8_t /*cause*/) const {
    return absl::InternalError("a step reported a fault that it cannot explain");
  }
};

}  // namespace warpstring
