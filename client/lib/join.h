#pragma once

#include <cstdint>
#include <limits>
#include <memory>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/lib/row_slice.h"
#include "google/protobuf/message_lite.h"
#include "warpstring/shared_region.h"
#include "warpstring/v1/arithmetic.pb.h"
#include "warpstring/v1/distance.pb.h"
#include "warpstring/v1/hash.pb.h"
#include "warpstring/v1/min_hash.pb.h"
#include "warpstring/v1/search.pb.h"
#include "warpstring/v1/transform.pb.h"

namespace warpstring::client {

// The reason of the error for pieces that met two versions of a named set.
inline constexpr char kSetChanged[] = "SET_CHANGED";

// The reply to one piece.
struct PieceReply {
  const RowSlice& rows;
  google::protobuf::MessageLite& message;
  const SharedRegion* region = nullptr;  // Where its arrays are, if not in the message.
  absl::Time sent;
};

// Builds the reply that a single call would give from those of its pieces.
class Join {
 public:
  static constexpr int64_t kMaxMessageBytes = std::numeric_limits<int32_t>::max();

  virtual ~Join() = default;

  // These two may run on any thread at any time.
  virtual std::unique_ptr<google::protobuf::MessageLite> NewMessage() const = 0;
  // False if the server would have refused this result, had the rows gone in their own form.
  virtual bool Accepts(const PieceReply& /*reply*/) const { return true; }

  // Call it in the input's order. It may empty the message. `progress` is the share of the input
  // that this piece completes, from which the result's size is guessed.
  virtual absl::Status Add(const PieceReply& reply, double progress) = 0;
  // In the pieces added so far.
  virtual int64_t rows() const = 0;
};

// `whole` must be empty, and outlive the join. A result past `max_bytes` is an error.
std::unique_ptr<Join> MakeJoin(v1::TransformResponse& whole,
                               int64_t max_bytes = Join::kMaxMessageBytes);
std::unique_ptr<Join> MakeJoin(v1::SearchResponse& whole,
                               int64_t max_bytes = Join::kMaxMessageBytes);
std::unique_ptr<Join> MakeJoin(v1::HashResponse& whole, int64_t max_bytes = Join::kMaxMessageBytes);
std::unique_ptr<Join> MakeJoin(v1::HashWindowsResponse& whole,
                               int64_t max_bytes = Join::kMaxMessageBytes);
std::unique_ptr<Join> MakeJoin(v1::MinHashResponse& whole,
                               int64_t max_bytes = Join::kMaxMessageBytes);
std::unique_ptr<Join> MakeJoin(v1::EditDistanceResponse& whole,
                               int64_t max_bytes = Join::kMaxMessageBytes);
std::unique_ptr<Join> MakeJoin(v1::NearestResponse& whole,
                               int64_t max_bytes = Join::kMaxMessageBytes);
std::unique_ptr<Join> MakeJoin(v1::MultiplyResponse& whole,
                               int64_t max_bytes = Join::kMaxMessageBytes);

}  // namespace warpstring::client
