#include "client/lib/dispatcher.h"

#include <algorithm>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <vector>

#include "client/lib/nearest_parts.h"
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

// Half of a server's default --max-request-bytes.
constexpr int64_t kMostCandidateBytes = int64_t{64} << 20;

// Whether a request has `input`, `steps` and `shared_output`.
template <typename Request>
constexpr bool kHasInput = requires(const Request& request) { request.input(); };

bool IsShared(const v1::Rows& rows) {
  return rows.packed().has_shared_data() || rows.packed().has_shared_offsets();
}

// What decides how a request travels.
struct Input {
  int64_t bytes = 0;
  bool is_set = false;
  bool is_shared = false;
  bool has_shared_output = false;
};

template <typename Request>
Input Describe(const Request& request) {
  return {.bytes = static_cast<int64_t>(request.input().ByteSizeLong()),
          .is_set = request.has_input(),
          .is_shared = IsShared(request.input()),
          .has_shared_output = request.has_shared_output()};
}

Input Describe(const v1::MultiplyRequest& request) {
  return {.bytes = static_cast<int64_t>(request.ByteSizeLong()), .is_set = true};
}

Input Describe(const v1::EditDistanceRequest& request) {
  return {.bytes = static_cast<int64_t>(request.ByteSizeLong()),
          .is_set = true,
          .is_shared = IsShared(request.left()) || IsShared(request.right())};
}

template <typename Request>
absl::StatusOr<RowSlice> SliceOf(const Request& request) {
  if constexpr (kHasInput<Request>) {
    return RowSlice::Of(request.input());
  } else {
    return RowSlice::Of(request);
  }
}

// Copies all but what `rows` and `sets` stand for.
void CopyHead(const google::protobuf::Message& request, const RowSlice& rows, const CallSets& sets,
              google::protobuf::Message& head) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  request.GetReflection()->ListFields(request, &fields);
  const bool has_pairs =
      rows.form() == RowSlice::Form::kPairs || rows.form() == RowSlice::Form::kRowPairs;
  google::protobuf::FieldMask mask;
  for (const google::protobuf::FieldDescriptor* field : fields) {
    const std::string name(field->name());
    if (name == "input" || name == "left" || (name == "right" && has_pairs)) continue;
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
  if constexpr (kHasInput<Request>) {
    return sets.SetSteps(request.steps(), options.replace_sets, adopt);
  } else {
    return sets.SetSteps({}, options.replace_sets, adopt);
  }
}

// Empty if the request can go as it is. Steps that `sets` holds would otherwise be sent twice.
template <typename Request>
std::optional<Request> WithoutSteps(const Request& request, const CallSets& sets) {
  if (sets.in_steps.empty()) return std::nullopt;
  std::optional<Request> copy = request;
  if constexpr (kHasInput<Request>) copy->clear_steps();
  return copy;
}

}  // namespace

Dispatcher::Dispatcher(const ClientOptions& options, std::unique_ptr<Access> access)
    : calls_in_flight_(options.split.calls_in_flight),
      piece_bytes_(options.split.piece_bytes),
      min_shared_bytes_(options.shared_memory.min_input_bytes),
      transport_(options, std::move(access)),
      slots_(options, transport_),
      transform_("Transform", options.split.piece_bytes),
      search_("Search", options.split.piece_bytes),
      hash_("Hash", options.split.piece_bytes),
      hash_windows_("HashWindows", options.split.piece_bytes),
      min_hash_("MinHash", options.split.piece_bytes),
      edit_distance_("EditDistance", options.split.piece_bytes),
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
  CopyHead(request, *rows, sets, head);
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

absl::StatusOr<v1::MinHashResponse> Dispatcher::Call(const v1::MinHashRequest& request,
                                                     const CallOptions& options) {
  return Dispatch<v1::MinHashResponse>(min_hash_, request, nullptr, options,
                                       transport_.Begin(options));
}

absl::StatusOr<v1::EditDistanceResponse> Dispatcher::Call(const v1::EditDistanceRequest& request,
                                                          const CallOptions& options) {
  return Dispatch<v1::EditDistanceResponse>(edit_distance_, request, nullptr, options,
                                            transport_.Begin(options));
}

absl::StatusOr<v1::NearestResponse> Dispatcher::Call(const v1::NearestRequest& request,
                                                     const CallOptions& options) {
  const CallLimit limit = transport_.Begin(options);
  const absl::StatusOr<RowSlice> candidates = RowSlice::Of(request.candidates());
  const bool can_cut = candidates.ok() && candidates->HasSeveralRows() &&
                       !IsShared(request.candidates()) && !IsShared(request.input()) &&
                       !request.has_shared_output();
  if (can_cut && candidates->weight() > kMostCandidateBytes) {
    return NearestInParts(request, *candidates, kMostCandidateBytes, options, limit);
  }
  auto response = NearestAtOnce(request, options, limit);
  if (!can_cut || !FewerCandidatesMayHelp(response.status())) return response;
  return NearestInParts(request, *candidates, candidates->weight() / 2, options, limit);
}

// The size of piece that a server takes depends on the candidates, so it is not remembered.
absl::StatusOr<v1::NearestResponse> Dispatcher::NearestAtOnce(const v1::NearestRequest& request,
                                                              const CallOptions& options,
                                                              const CallLimit& limit) {
  Method method("Nearest", piece_bytes_);
  return Dispatch<v1::NearestResponse>(method, request, nullptr, options, limit);
}

absl::StatusOr<v1::NearestResponse> Dispatcher::NearestInParts(const v1::NearestRequest& request,
                                                               RowSlice candidates,
                                                               int64_t max_weight,
                                                               const CallOptions& options,
                                                               const CallLimit& limit) {
  v1::NearestRequest partial = request;
  NearestMerger merger(std::max(request.top_k(), 1));
  while (!candidates.empty()) {
    RowSlice rest = candidates;
    const RowSlice part = rest.TakeFront(max_weight);
    *partial.mutable_candidates() = part.Copy();
    const auto response = NearestAtOnce(partial, options, limit);
    if (part.HasSeveralRows() && FewerCandidatesMayHelp(response.status())) {
      max_weight = part.weight() / 2;
      continue;
    }
    if (absl::Status status = merger.Add(response, part.CountRows()); !status.ok()) return status;
    candidates = rest;
  }
  return merger.Take();
}

absl::StatusOr<v1::MultiplyResponse> Dispatcher::Call(const v1::MultiplyRequest& request,
                                                      const CallOptions& options) {
  return Dispatch<v1::MultiplyResponse>(multiply_, request, nullptr, options,
                                        transport_.Begin(options));
}

}  // namespace warpstring::client
