#pragma once

#include <mutex>
#include <string>
#include <utility>

#include "warpstring/pattern_set.h"

namespace warpstring::client {

// Holds each form of the set as a SearchRequest with no other field, ready to merge into a call.
class PatternSet::State {
 public:
  explicit State(v1::Patterns patterns) { *in_full_.mutable_patterns() = std::move(patterns); }

  const v1::SearchRequest& InFull() const { return in_full_; }

  // Has no patterns until SetId was called.
  v1::SearchRequest ById() const {
    const std::scoped_lock lock(mutex_);
    return by_id_;
  }

  void SetId(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    by_id_.mutable_patterns()->set_id(id);
  }

 private:
  v1::SearchRequest in_full_;
  mutable std::mutex mutex_;
  v1::SearchRequest by_id_;  // Guarded by mutex_.
};

}  // namespace warpstring::client
