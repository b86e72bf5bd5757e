#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "warpstring/pattern_set.h"

namespace warpstring::client {

// Holds the set as a SearchRequest with no other field, ready to merge into a call, and its id.
//
// Patterns sent after a miss go to the next replica in turn, not to the one that lacked them, which
// could so miss for ever. While misses keep coming, each therefore makes a longer run of calls
// carry the patterns, until one run spans all replicas.
class PatternSet::State {
 public:
  struct Reference {
    std::string id;  // Empty if the call is to carry the patterns.
    int64_t number = 0;
  };

  explicit State(v1::Patterns patterns) { *in_full_.mutable_patterns() = std::move(patterns); }

  const v1::SearchRequest& InFull() const { return in_full_; }

  // Call it once for each call.
  Reference Refer() {
    const std::scoped_lock lock(mutex_);
    if (id_.empty()) return {};
    if (run_left_ == 0) return {id_, ++references_};
    --run_left_;
    return {};
  }

  void NoteMiss(const Reference& missed) {
    const std::scoped_lock lock(mutex_);
    // Calls that were in flight together count as one miss.
    if (missed.number <= references_at_miss_) return;
    if (missed.number - references_at_miss_ > kLongestRun) next_run_ = 0;
    references_at_miss_ = references_;
    run_left_ = next_run_;
    next_run_ = std::min(2 * next_run_ + 1, kLongestRun);
  }

  bool HasId() {
    const std::scoped_lock lock(mutex_);
    return !id_.empty();
  }

  void SetId(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    id_ = id;
  }

 private:
  static constexpr int kLongestRun = 255;

  v1::SearchRequest in_full_;
  std::mutex mutex_;  // Guards all below.
  std::string id_;
  int64_t references_ = 0;
  int64_t references_at_miss_ = 0;
  int run_left_ = 0;
  int next_run_ = 0;
};

}  // namespace warpstring::client
