#pragma once

#include <cstring>
#include <utility>

#include "google/protobuf/arena.h"
#include "google/protobuf/repeated_field.h"
#include "kernels/core/columns.h"
#include "kernels/core/error.h"
#include "server/rpc/codecs/codec.h"
#include "server/rpc/codecs/shared_spans.h"
#include "warpstring/v1/execution.pb.h"

namespace warpstring {

// Fills an empty array field, and frees the column.
template <typename T>
void MoveColumn(Column& column, google::protobuf::RepeatedField<T>* field) {
  const Column taken = std::move(column);
  const int count = static_cast<int>(taken.size() / sizeof(T));
  if (count == 0) return;
  field->Reserve(count);
  std::memcpy(field->AddNAlreadyReserved(count), taken.data(), count * sizeof(T));
}

// The base of an operation's codec, which adds DecodeRequest and EncodeResult. Both messages live
// on an arena, so a million short rows cost a few allocations.
template <typename Request, typename Response>
class TypedCodec : public Codec {
 public:
  google::protobuf::Message& request() final { return request_; }
  const google::protobuf::Message& response() const final { return response_; }
  void ForgetResponse() final { response_.Clear(); }

  absl::StatusOr<Plan> Decode(const DecodeContext& context) override {
    absl::StatusOr<Plan> plan = DecodeRequest(request_);
    if constexpr (requires(const Request& request) { request.input(); }) {
      if (!plan.ok()) return plan;
      const auto* output = request_.has_shared_output() ? &request_.shared_output() : nullptr;
      WS_RETURN_IF_ERROR(shared_.Decode(request_.input(), output, context, *plan));
    }
    return plan;
  }

  absl::Status Encode(Answer& answer, absl::Span<const PatternSetPtr> sets) final {
    v1::Execution& execution = *response_.mutable_execution();
    execution.set_backend(ToBackend(answer.execution.placement));
    execution.set_batch_requests(answer.execution.batch_requests);
    execution.set_queue_micros(absl::ToInt64Microseconds(answer.execution.queue_time));
    execution.set_run_micros(absl::ToInt64Microseconds(answer.execution.run_time));
    return EncodeResult(answer, sets, response_);
  }

 protected:
  // Leaves the fields `input` and `shared_output` to this class.
  virtual absl::StatusOr<Plan> DecodeRequest(const Request& request) = 0;
  virtual absl::Status EncodeResult(Answer& answer, absl::Span<const PatternSetPtr> sets,
                                    Response& response) = 0;

  bool has_shared_output() const { return shared_.has_output(); }

  // Tells the client where a column lies in its shared output.
  void ShareArray(const Answer& answer, int column, const char* name) {
    shared_.Describe(answer.placed[column], (*response_.mutable_shared_arrays())[name]);
  }

  // Returns a column as the request asked: in the field of this name, or in shared memory.
  template <typename T>
  void PutArray(Answer& answer, int column, const char* name,
                google::protobuf::RepeatedField<T>* field) {
    if (has_shared_output()) {
      ShareArray(answer, column, name);
    } else {
      MoveColumn(answer.columns[column], field);
    }
  }

 private:
  static v1::Backend ToBackend(Placement placement) {
    if (placement == Placement::kMixed) return v1::BACKEND_MIXED;
    return placement == Placement::kCuda ? v1::BACKEND_CUDA : v1::BACKEND_CPU;
  }

  static google::protobuf::ArenaOptions ArenaSizes() {
    google::protobuf::ArenaOptions options;
    options.start_block_size = 1000;  // Within what malloc keeps at hand for each thread.
    options.max_block_size = size_t{64} << 10;
    return options;
  }

  google::protobuf::Arena arena_{ArenaSizes()};
  Request& request_ = *Request::default_instance().New(&arena_);
  Response& response_ = *Response::default_instance().New(&arena_);
  SharedSpans shared_;
};

}  // namespace warpstring
