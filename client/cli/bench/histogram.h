#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace warpstring::cli::bench {

// Durations in bounded memory, with buckets that widen as the values grow.
class Histogram {
 public:
  void Add(std::chrono::nanoseconds value, int64_t count = 1);
  void Merge(const Histogram& other);

  // The least value that `per_mille` thousandths of all do not exceed, rounded up by at most 0.4%.
  // Zero if there are none.
  std::chrono::nanoseconds Percentile(int per_mille) const;
  std::chrono::nanoseconds max() const { return max_; }
  int64_t count() const { return count_; }

 private:
  std::vector<int64_t> buckets_;
  int64_t count_ = 0;
  std::chrono::nanoseconds max_{0};
};

}  // namespace warpstring::cli::bench
