#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/distance/distance.h"
#include "server/rpc/codecs/prelude.h"
#include "server/rpc/codecs/request_room.h"

namespace warpstring {

// An error about the field `input`, as one about another field of rows.
absl::Status AboutRowsField(const std::string& field, const absl::Status& error);

// Takes both sides of a distance call through the plan's steps, a job each, and then makes the work
// from them: on a CPU worker, unless they are small. The work depends on the rows' sizes after the
// steps, so its limits and its pieces do too.
class DistancePrelude final : public Prelude {
 public:
  struct Side {
    std::string field;
    Input rows;  // Valid until the work is made.
  };
  using MakeWork = std::function<absl::StatusOr<DistanceWork>(const Input&, const Input&)>;

  // If there are steps, the plan's job gives the first side's rows after them.
  DistancePrelude(std::array<Side, 2> sides, int steps, MakeWork make_work, RequestRoom& room);

  // Call this first. It may leave nothing to do.
  absl::Status Start();

  bool done() const override { return work_.has_value(); }
  void Direct(Job& job) override;
  absl::Status Take(Answer answer) override;

 private:
  absl::Status TakeStepped(Answer answer);
  absl::Status Prepare();

  std::array<Side, 2> sides_;
  const int steps_;
  const MakeWork make_work_;
  RequestRoom& room_;
  int next_side_;                  // For the steps; 2 once they are done.
  std::array<Answer, 2> stepped_;  // Their quotas go on counting for the work's copy.
  std::optional<DistanceWork> work_;
};

}  // namespace warpstring
