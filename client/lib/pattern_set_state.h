#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "warpstring/pattern_set.h"

namespace warpstring::client {

// Holds each form of the set as a SearchRequest with no other field, ready to merge into a call.
//
// Patterns sent after a miss go to the next replica in turn, not to the one that lacked them, which
// could so miss for ever. While misses keep coming, each therefore makes a longer run of searches
// carry the patterns, until one run spans all replicas.
class PatternSet::State {
 public:
  struct Reference {
    v1::SearchRequest by_id;
    int64_t number = 0;
  };

  explicit State(v1::Patterns patterns) { *in_full_.mutable_patterns() = std::move(patterns); }

  const v1::SearchRequest& InFull() const { return in_full_; }

  // Call it once for each search. Empty if that search is to carry the patterns.
  std::optional<Reference> Refer() {
    const std::scoped_lock lock(mutex_);
    if (!by_id_.has_patterns()) return std::nullopt;
    if (run_left_ == 0) return Reference{by_id_, ++references_};
    --run_left_;
    return std::nullopt;
  }

  void NoteMiss(const Reference& missed) {
    const std::scoped_lock lock(mutex_);
    // Searches that were in flight together count as one miss.
    if (missed.number <= references_at_miss_) return;
    if (missed.number - references_at_miss_ > kLongestRun) next_run_ = 0;
    references_at_miss_ = references_;
    run_left_ = next_run_;
    next_run_ = std::min(2 * next_run_ + 1, kLongestRun);
  }

  bool HasId() {
    const std::scoped_lock lock(mutex_);
    return by_id_.has_patterns();
  }

  void SetId(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    by_id_.mutable_patterns()->set_id(id);
  }

 private:
  static constexpr int kLongestRun = 255;

  v1::SearchRequest in_full_;
  std::mutex mutex_;  // Guards all below.
  v1::SearchRequest by_id_;
  int64_t references_ = 0;
  int64_t references_at_miss_ = 0;
  int run_left_ = 0;
  int next_run_ = 0;
};

}  // namespace warpstring::client
