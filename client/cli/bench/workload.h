#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/bench/corpus.h"
#include "client/cli/bench/operation.h"
#include "client/cli/bench/plan.h"
#include "warpstring/shared_region.h"

namespace warpstring::cli::bench {

// Output areas in shared memory, one for each call in flight.
struct OutputAreas {
  std::string socket;
  size_t count = 0;
  size_t bytes = 0;
};

// The requests, serialized once.
class Workload {
 public:
  // Of the corpus's first `count` pieces. Only the shm transport reads `areas`: it attaches a
  // region that holds those pieces and the areas.
  static absl::StatusOr<Workload> Create(const Operation& operation, const Corpus& corpus,
                                         size_t count, const Plan& plan, const OutputAreas& areas);

  const Operation& operation() const { return operation_; }
  size_t size() const { return bounds_.size() - 1; }

  // All the requests, end to end. gRPC may hold on to them for a moment after a call has ended.
  const std::shared_ptr<std::string>& wire() const { return wire_; }
  // A part of wire().
  std::string_view Request(size_t index) const {
    return std::string_view(*wire_).substr(bounds_[index], bounds_[index + 1] - bounds_[index]);
  }
  // Follows a request on the wire, and names the output area of a slot. Empty without a region.
  std::string_view Suffix(size_t slot) const {
    return suffixes_.empty() ? std::string_view() : suffixes_[slot];
  }

  // Null unless the transport is shm.
  const client::SharedRegion* region() const { return region_.has_value() ? &*region_ : nullptr; }

 private:
  explicit Workload(const Operation& operation) : operation_(operation) {}

  absl::Status Share(std::string_view text, const OutputAreas& areas);

  Operation operation_;
  std::shared_ptr<std::string> wire_ = std::make_shared<std::string>();
  std::vector<size_t> bounds_ = {0};
  std::optional<client::SharedRegion> region_;
  std::vector<std::string> suffixes_;
};

}  // namespace warpstring::cli::bench
