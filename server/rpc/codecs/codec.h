#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "kernels/core/input.h"
#include "kernels/pipeline/pipeline.h"
#include "server/patterns/pattern_set.h"
#include "server/rpc/codecs/prelude.h"
#include "server/scheduler/job.h"

namespace warpstring {

class RegionTable;
class RequestRoom;

// What it takes to decode a request whose bytes lie outside its message.
struct DecodeContext {
  const RegionTable& regions;
  RequestRoom& room;
  std::string_view detached_data;  // Unless it is empty, it stands for input.packed.data.
  bool detached_pinned = false;
  const std::map<std::string, int64_t>* limits = nullptr;  // By flag. Null means the defaults.
};

struct Plan;

// A pattern set that a request needs.
struct PatternUse {
  PatternSource source;
  std::optional<int> step;  // The step that needs it, or none for the last stage.
  // Puts that step or stage into the plan.
  std::function<absl::Status(const PatternSet&, Plan&)> complete;
};

// A validated request.
struct Plan {
  Input input;  // Points into the request, own_data or shared memory.
  std::unique_ptr<const std::string> own_data;
  // These are null where one of `patterns` makes them.
  std::vector<StepPtr> steps;
  StagePtr last;
  std::vector<PatternUse> patterns;  // In the order in which they run.
  PositionUnit position_unit = PositionUnit::kBytes;
  // As in Job.
  std::optional<absl::Span<char>> output;
  bool input_pinned = false;
  bool output_pinned = false;
  std::unique_ptr<Prelude> prelude;  // Null if the job is just what the fields above describe.
};

// Holds one call's messages, and translates between them and the scheduler's terms.
class Codec {
 public:
  virtual ~Codec() = default;

  // Empty, for the caller to parse into.
  virtual google::protobuf::Message& request() = 0;

  // The request must have passed CheckAllKnown. The plan must not outlive the codec.
  virtual absl::StatusOr<Plan> Decode(const DecodeContext& context) = 0;

  // Takes a successful answer's columns. `sets` has one for each of the plan's `patterns`.
  virtual absl::Status Encode(Answer& answer, absl::Span<const PatternSetPtr> sets) = 0;

  virtual const google::protobuf::Message& response() const = 0;

  // Undoes an Encode that failed, so that another may follow.
  virtual void ForgetResponse() = 0;
};

// One for each operation.
std::unique_ptr<Codec> MakeTransformCodec();
std::unique_ptr<Codec> MakeSearchCodec();
std::unique_ptr<Codec> MakeHashCodec();
std::unique_ptr<Codec> MakeHashWindowsCodec();
std::unique_ptr<Codec> MakeMultiplyCodec();

}  // namespace warpstring
