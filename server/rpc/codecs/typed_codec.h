#pragma once

#include <cstring>
#include <utility>

#include "google/protobuf/arena.h"
#include "google/protobuf/repeated_field.h"
#include "kernels/core/columns.h"
#include "server/rpc/codecs/codec.h"
#include "warpstring/v1/execution.pb.h"

namespace warpstring {

// The base of an operation's codec, which adds DecodeRequest and EncodeResult. Both messages live
// on an arena, so a million short rows cost a few allocations.
template <typename Request, typename Response>
class TypedCodec : public Codec {
 public:
  google::protobuf::Message& request() final { return request_; }
  const google::protobuf::Message& response() const final { return response_; }
  void ForgetResponse() final { response_.Clear(); }

  absl::StatusOr<Plan> Decode() final { return DecodeRequest(request_); }

  absl::Status Encode(Answer& answer, const PatternSet* patterns) final {
    v1::Execution& execution = *response_.mutable_execution();
    execution.set_backend(ToBackend(answer.execution.placement));
    execution.set_batch_requests(answer.execution.batch_requests);
    execution.set_queue_micros(absl::ToInt64Microseconds(answer.execution.queue_time));
    execution.set_run_micros(absl::ToInt64Microseconds(answer.execution.run_time));
    return EncodeResult(answer, patterns, response_);
  }

 protected:
  virtual absl::StatusOr<Plan> DecodeRequest(const Request& request) = 0;
  virtual absl::Status EncodeResult(Answer& answer, const PatternSet* patterns,
                                    Response& response) = 0;

 private:
  static v1::Backend ToBackend(Placement placement) {
    if (placement == Placement::kMixed) return v1::BACKEND_MIXED;
    return placement == Placement::kCuda ? v1::BACKEND_CUDA : v1::BACKEND_CPU;
  }

  static google::protobuf::ArenaOptions ArenaSizes() {
    google::protobuf::ArenaOptions options;
    options.start_block_size = size_t{1} << 10;
    options.max_block_size = size_t{64} << 10;  // Below the size at which malloc turns to mmap.
    return options;
  }

  google::protobuf::Arena arena_{ArenaSizes()};
  Request& request_ = *Request::default_instance().New(&arena_);
  Response& response_ = *Response::default_instance().New(&arena_);
};

// Fills an empty array field, and frees the column.
template <typename T>
void MoveColumn(Column& column, google::protobuf::RepeatedField<T>* field) {
  const Column taken = std::move(column);
  const int count = static_cast<int>(taken.size() / sizeof(T));
  if (count == 0) return;
  field->Reserve(count);
  std::memcpy(field->AddNAlreadyReserved(count), taken.data(), count * sizeof(T));
}

}  // namespace warpstring
