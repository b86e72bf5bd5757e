#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "client/lib/access.h"
#include "client/lib/call_limit.h"
#include "client/lib/call_sets.h"
#include "client/lib/join.h"
#include "client/lib/piece_size.h"
#include "client/lib/row_slice.h"
#include "client/lib/slot_pool.h"
#include "client/lib/transport.h"
#include "warpstring/client_options.h"
#include "warpstring/pattern_set.h"

namespace warpstring::client {

// What the copies of a Client share. It decides whether a request travels whole or in pieces.
// Thread-safe.
class Dispatcher {
 public:
  Dispatcher(const ClientOptions& options, std::unique_ptr<Access> access);

  const Transport& transport() const { return transport_; }
  SlotPool& slots() { return slots_; }

  absl::StatusOr<v1::TransformResponse> Call(const v1::TransformRequest& request,
                                             const CallOptions& options);
  // `set` may be null.
  absl::StatusOr<v1::SearchResponse> Call(const v1::SearchRequest& request, const PatternSet* set,
                                          const CallOptions& options);
  absl::StatusOr<v1::HashResponse> Call(const v1::HashRequest& request, const CallOptions& options);
  absl::StatusOr<v1::HashWindowsResponse> Call(const v1::HashWindowsRequest& request,
                                               const CallOptions& options);
  absl::StatusOr<v1::MinHashResponse> Call(const v1::MinHashRequest& request,
                                           const CallOptions& options);
  absl::StatusOr<v1::EditDistanceResponse> Call(const v1::EditDistanceRequest& request,
                                                const CallOptions& options);
  absl::StatusOr<v1::NearestResponse> Call(const v1::NearestRequest& request,
                                           const CallOptions& options);
  absl::StatusOr<v1::MultiplyResponse> Call(const v1::MultiplyRequest& request,
                                            const CallOptions& options);

 private:
  struct Method {
    Method(const std::string& name, int64_t piece_bytes)
        : path(MethodPath(name)), size(piece_bytes) {}

    const std::string path;
    PieceSize size;
  };

  template <typename Response, typename Request>
  absl::StatusOr<Response> Dispatch(Method& method, const Request& request, const PatternSet* set,
                                    const CallOptions& options, const CallLimit& limit);

  // Starts again if a named set changed between the pieces.
  template <typename Response, typename Request>
  absl::StatusOr<Response> DispatchOnOneVersion(Method& method, const Request& request,
                                                const PatternSet* set, const CallOptions& options);

  absl::StatusOr<v1::NearestResponse> NearestAtOnce(const v1::NearestRequest& request,
                                                    const CallOptions& options,
                                                    const CallLimit& limit);
  // Asks about a part of the candidates at a time, each of at most `max_weight`.
  absl::StatusOr<v1::NearestResponse> NearestInParts(const v1::NearestRequest& request,
                                                     RowSlice candidates, int64_t max_weight,
                                                     const CallOptions& options,
                                                     const CallLimit& limit);

  absl::Status Split(Method& method, const Transport::Message& head, const CallSets& sets,
                     const RowSlice& rows, const CallLimit& limit, Join& join);

  const int calls_in_flight_;
  const int64_t piece_bytes_;
  const int64_t min_shared_bytes_;
  const Transport transport_;
  SlotPool slots_;
  Method transform_;
  Method search_;
  Method hash_;
  Method hash_windows_;
  Method min_hash_;
  Method edit_distance_;
  Method multiply_;
};

}  // namespace warpstring::client
