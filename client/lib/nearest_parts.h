#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "warpstring/v1/distance.pb.h"

namespace warpstring::client {

// For the error of a Nearest call whose input has been cut down to one row.
bool FewerCandidatesMayHelp(const absl::Status& status);

// Builds the reply for all candidates from those for consecutive parts of them.
class NearestMerger {
 public:
  explicit NearestMerger(int32_t top_k) : top_k_(top_k) {}

  // An error comes back with a bad candidate's row counted among them all.
  absl::Status Add(const absl::StatusOr<v1::NearestResponse>& part, int64_t candidates);

  v1::NearestResponse Take() { return std::move(whole_); }

 private:
  const int32_t top_k_;
  int64_t candidates_ = 0;  // In the parts added so far.
  v1::NearestResponse whole_;
};

}  // namespace warpstring::client
