#include "client/lib/dispatcher.h"

#include <optional>
#include <stop_token>
#include <type_traits>
#include <vector>

#include "client/lib/piece_sender.h"
#include "client/lib/server_errors.h"
#include "client/lib/set_sender.h"
#include "client/lib/split_call.h"
#include "google/protobuf/field_mask.pb.h"
#include "google/protobuf/util/field_mask_util.h"

namespace warpstring::client {
namespace {

// How often a call starts again because its named set changed under it.
constexpr int kNamedSetAttempts = 3;

// What decides how a request travels.
struct Input {
  int64_t bytes = 0;
  bool is_set = false;
  bool is_shared = false;
  bool has_shared_output = false;
};

template <typename Request>
Input Describe(const Request& request) {
  const v1::Packed& packed = request.input().packed();
  return {.bytes = static_cast<int64_t>(request.input().ByteSizeLong()),
          .is_set = request.has_input(),
          .is_shared = packed.has_shared_data() || packed.has_shared_offsets(),
          .has_shared_output = request.has_shared_output()};
}

Input Describe(const v1::MultiplyRequest& request) {
  return {.bytes = static_cast<int64_t>(request.ByteSizeLong()), .is_set = true};
}

template <typename Request>
absl::StatusOr<RowSlice> SliceOf(const Request& request) {
  return RowSlice::Of(request.input());
}

absl::StatusOr<RowSlice> SliceOf(const v1::MultiplyRequest& request) {
  return RowSlice::Of(request);
}

// Copies all but the rows and what `sets` stands for.
void CopyHead(const google::protobuf::Message& request, const CallSets& sets,
              google::protobuf::Message& head) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  request.GetReflection()->ListFields(request, &fields);
  google::protobuf::FieldMask mask;
  for (const google::protobuf::FieldDescriptor* field : fields) {
    const std::string name(field->name());
    if (name == "input" || name == "left" || name == "right") continue;
    if (name == "patterns" && sets.search.has_value()) continue;
    if (name != "steps" || sets.in_steps.empty()) mask.add_paths(name);
  }
  google::protobuf::util::FieldMaskUtil::MergeMessageTo(request, mask, {}, &head);
  head.GetReflection()->MutableUnknownFields(&head)->MergeFrom(
      request.GetReflection()->GetUnknownFields(request));
}

// With `adopt`, patterns that the request lists become sets too, which pays once it has pieces.
template <typename Request>
absl::Status GatherSets(const Request& request, const CallOptions& options, bool adopt,
                        CallSets& sets) {
  if constexpr (std::is_same_v<Request, v1::SearchRequest>) {
    if (adopt && request.has_patterns() && AreListed(request.patterns())) {
      sets.search.emplace(request.patterns());
    }
  }
  return sets.SetSteps(request.steps(), options.replace_sets, adopt);
}

absl::Status GatherSets(const v1::MultiplyRequest& /*request*/, const CallOptions& options,
                        bool adopt, CallSets& sets) {
  return sets.SetSteps({}, options.replace_sets, adopt);
}

// Empty if the request can go as it is. Steps that `sets` holds would otherwise be sent twice.
template <typename Request>
std::optional<Request> WithoutSteps(const Request& request, const CallSets& sets) {
  if (sets.in_steps.empty()) return std::nullopt;
  std::optional<Request> copy = request;
  if constexpr (!std::is_same_v<Request, v1::MultiplyRequest>) copy->clear_steps();
  return copy;
}

}  // namespace

Dispatcher::Dispatcher(const ClientOptions& options, std::unique_ptr<Access> access)
    : calls_in_flight_(options.split.calls_in_flight),
      min_shared_bytes_(options.shared_memory.min_input_bytes),
      transport_(options, std::move(access)),
      slots_(options, transport_),
      transform_("Transform", options.split.piece_bytes),
      search_("Search", options.split.piece_bytes),
      hash_("Hash", options.split.piece_bytes),
      hash_windows_("HashWindows", options.split.piece_bytes),
      multiply_("Multiply", options.split.piece_bytes) {}

template <typename Response, typename Request>
absl::StatusOr<Response> Dispatcher::Dispatch(Method& method, const Request& request,
                                              const PatternSet* set, const CallOptions& options,
                                              const CallLimit& limit) {
  Input input = Describe(request);
  std::optional<RowSlice> lines;
  if (options.lines.has_value()) {
    if (input.is_set) {
      return absl::InvalidArgumentError("CallOptions::lines needs a request with `input` unset");
    }
    lines = RowSlice::OfLines(*options.lines);
    input.bytes = lines->weight();
  }
  CallSets sets;
  if (set != nullptr) sets.search = *set;
  if (absl::Status status = GatherSets(request, options, /*adopt=*/false, sets); !status.ok()) {
    return status;
  }
  if constexpr (!std::is_same_v<Request, v1::TransformRequest>) {
    absl::Status status = SetSender(transport_, sets, limit).IntroduceSteps();
    if (!status.ok()) return status;
  }
  Response response;
  const auto send_whole = [&] {
    const std::optional<Request> stepless = WithoutSteps(request, sets);
    return SetSender(transport_, sets, limit)
        .Call({.method = method.path,
               .parts = {stepless.has_value() ? &*stepless : &request},
               .rows = lines.has_value() ? &*lines : nullptr,
               .has_shared_output = input.has_shared_output},
              response);
  };
  const bool is_shared = input.is_shared || input.has_shared_output;
  if (is_shared || (input.bytes < min_shared_bytes_ && input.bytes <= method.size.get())) {
    absl::Status status = send_whole();
    if (status.ok()) return response;
    if (is_shared || !IsTooLarge(status) || BlamesPatterns(status)) return status;
  }

  const absl::StatusOr<RowSlice> rows = lines.has_value() ? *lines : SliceOf(request);
  if (!rows.ok()) {
    // The server has the last word, unless all that it sees is the size.
    absl::Status status = send_whole();
    if (status.ok()) return response;
    return IsTooLarge(status) ? rows.status() : status;
  }
  if (absl::Status status = GatherSets(request, options, /*adopt=*/true, sets); !status.ok()) {
    return status;
  }
  Request head;
  CopyHead(request, sets, head);
  absl::Status status = Split(method, head, sets, *rows, limit, *MakeJoin(response));
  if (!status.ok()) return status;
  return response;
}

template <typename Response, typename Request>
absl::StatusOr<Response> Dispatcher::DispatchOnOneVersion(Method& method, const Request& request,
                                                          const PatternSet* set,
                                                          const CallOptions& options) {
  const CallLimit limit = transport_.Begin(options);
  for (int attempt = 1;; ++attempt) {
    auto response = Dispatch<Response>(method, request, set, options, limit);
    if (attempt == kNamedSetAttempts || !HasReason(response.status(), kSetChanged)) return response;
  }
}

absl::Status Dispatcher::Split(Method& method, const Transport::Message& head, const CallSets& sets,
                               const RowSlice& rows, const CallLimit& limit, Join& join) {
  std::stop_source stop;
  const std::stop_callback follow(limit.stop, [&stop] { stop.request_stop(); });
  const CallLimit piece_limit = {limit.deadline, stop.get_token()};
  const SetSender calls(transport_, sets, piece_limit);
  if (rows.weight() > method.size.get()) {
    if (absl::Status status = calls.Introduce(); !status.ok()) return status;
  }
  const bool use_slots =
      rows.form() != RowSlice::Form::kPairs && slots_.Prepare(rows.weight(), piece_limit);
  const PieceSender sender = {.method = method.path,
                              .head = head,
                              .calls = calls,
                              .join = join,
                              .limit = piece_limit,
                              .slots = use_slots ? &slots_ : nullptr};
  return SendInPieces(rows, sender, calls_in_flight_, method.size, join, stop);
}

absl::StatusOr<v1::TransformResponse> Dispatcher::Call(const v1::TransformRequest& request,
                                                       const CallOptions& options) {
  return DispatchOnOneVersion<v1::TransformResponse>(transform_, request, nullptr, options);
}

absl::StatusOr<v1::SearchResponse> Dispatcher::Call(const v1::SearchRequest& request,
                                                    const PatternSet* set,
                                                    const CallOptions& options) {
  return DispatchOnOneVersion<v1::SearchResponse>(search_, request, set, options);
}

absl::StatusOr<v1::HashResponse> Dispatcher::Call(const v1::HashRequest& request,
                                                  const CallOptions& options) {
  return Dispatch<v1::HashResponse>(hash_, request, nullptr, options, transport_.Begin(options));
}

absl::StatusOr<v1::HashWindowsResponse> Dispatcher::Call(const v1::HashWindowsRequest& request,
                                                         const CallOptions& options) {
  return Dispatch<v1::HashWindowsResponse>(hash_windows_, request, nullptr, options,
                                           transport_.Begin(options));
}

absl::StatusOr<v1::MultiplyResponse> Dispatcher::Call(const v1::MultiplyRequest& request,
                                                      const CallOptions& options) {
  return Dispatch<v1::MultiplyResponse>(multiply_, request, nullptr, options,
                                        transport_.Begin(options));
}

}  // namespace warpstring::client
