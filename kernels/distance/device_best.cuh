#pragma once

#include <cstdint>

#include "kernels/core/operation.h"
#include "kernels/core/workspace.h"
#include "kernels/device/key_sorter.h"
#include "kernels/device/portable.h"

namespace warpstring {

// A hit is one word: its query, its distance and its candidate, from the top, so that sorting hits
// gives the reply's order.
struct HitFormat {
  int distance_shift;
  int query_shift;

  WS_HOST_DEVICE uint64_t Pack(int32_t query, int32_t distance, int32_t candidate) const {
    return static_cast<uint64_t>(query) << query_shift |
           static_cast<uint64_t>(distance) << distance_shift | static_cast<uint64_t>(candidate);
  }
  WS_HOST_DEVICE int32_t QueryOf(uint64_t hit) const {
    return static_cast<int32_t>(hit >> query_shift);
  }
  WS_HOST_DEVICE int32_t DistanceOf(uint64_t hit) const {
    return static_cast<int32_t>((hit & ((uint64_t{1} << query_shift) - 1)) >> distance_shift);
  }
  WS_HOST_DEVICE int32_t CandidateOf(uint64_t hit) const {
    return static_cast<int32_t>(hit & ((uint64_t{1} << distance_shift) - 1));
  }
};

// Where a kernel puts the candidates that may be among a query's best.
struct HitSink {
  HitFormat format;
  const uint64_t* bounds;  // For each query, the last hit that still counts.
  uint64_t* hits;
  uint32_t* size;
  uint32_t capacity;

  // The furthest distance that may still count.
  WS_DEVICE int32_t Reach(int32_t query) const { return format.DistanceOf(bounds[query]); }

  // `distance` is within reach.
  WS_DEVICE void Offer(int32_t query, int32_t distance, int32_t candidate) const {
    const uint64_t hit = format.Pack(query, distance, candidate);
    if (hit > bounds[query]) return;
#ifdef __CUDACC__
    const uint32_t at = atomicAdd(size, 1);
#else
    const uint32_t at = (*size)++;
#endif
    if (at < capacity) hits[at] = hit;
  }
};

// Keeps the best candidates of some queries on the device, over rounds of launches that each offer
// more. Now and then it sorts the hits, drops all but each query's best, and tightens the bounds,
// so that later rounds find little to add.
class DeviceBest {
 public:
  struct Shape {
    int32_t queries;  // The most that Start will get.
    int32_t candidates;
    int32_t furthest;  // No further candidate counts.
    int32_t top_k;
    int32_t room;  // For the hits of one round.
  };

  // The most queries whose hits fit in a word.
  static int32_t MostQueries(int32_t candidates, int32_t furthest);

  DeviceBest(const Shape& shape, Workspace& workspace);

  // The piece is charged as its hits become certain.
  void Start(int32_t queries, Piece& piece);

  HitSink BeginRound();

  // Waits, and returns the round's hits. If those are more than room(), the round is undone.
  int64_t EndRound();

  int32_t room() const { return shape_.room; }

  // Appends the best to the piece's columns, with queries counted from `first_row`.
  void Finish(int32_t first_row);

 private:
  void Select();

  const Shape shape_;
  const HitFormat format_;
  Workspace& workspace_;
  KeySorter sorter_;
  uint64_t* bounds_;
  int32_t* starts_;
  int32_t* places_;
  uint32_t* device_size_;
  uint64_t* hits_ = nullptr;
  uint64_t* sorted_ = nullptr;
  int64_t capacity_ = 0;

  Piece* piece_ = nullptr;
  int32_t queries_ = 0;
  int32_t size_ = 0;
  int32_t kept_ = 0;  // The hits at the start, which are in order and paid for.
};

}  // namespace warpstring
