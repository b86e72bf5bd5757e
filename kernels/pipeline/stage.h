#pragma once

#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "kernels/core/operation.h"
#include "kernels/pipeline/host_rows.h"

namespace warpstring {

class DeviceBatch;

// The end of a pipeline: it turns rows into a result. Immutable.
//
// Both ways of running find each piece's columns present and empty. They call Piece::Charge before
// they allocate output, for all but the leading 0 of offsets, and skip pieces that are not live.
class Stage {
 public:
  virtual ~Stage() = default;

  // Equal only for stages that do the same.
  virtual std::string Key() const = 0;

  virtual absl::Span<const ColumnKind> layout() const = 0;

  // Bytes of output for a byte of input, where that is well above 1 for ordinary rows.
  virtual int64_t expansion() const { return 1; }

  virtual void RunCpu(HostRows rows, Piece& piece) const = 0;

  // The same for a pipeline without steps, so that a stage can read the input where it lies. It
  // sets the piece's row_count too.
  virtual void RunCpuOnInput(Piece& piece) const;

  // Returns with the outcomes complete, after calling batch.BeginDownload() and batch.Finish().
  virtual void RunCuda(DeviceBatch& batch) const = 0;

  // A quicker way for some batches that have no steps. It returns false, having done nothing, or
  // does all that Operation::RunCuda promises.
  virtual bool RunCudaOnInput(absl::Span<Piece* const> /*pieces*/, Workspace& /*workspace*/) const {
    return false;
  }

  // A stage that sums calls Piece::Hold in place of Charge, and overrides Merge.
  virtual bool sums() const { return false; }

  // Joins by layout().
  virtual Columns Merge(absl::Span<Piece> pieces) const;
};

}  // namespace warpstring
