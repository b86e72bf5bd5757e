#include "client/cli/bench/histogram.h"

#include <algorithm>
#include <bit>
#include <cstddef>

namespace warpstring::cli::bench {
namespace {

// Each doubling of the value has 2^kPrecision buckets.
constexpr int kPrecision = 8;

size_t BucketOf(uint64_t value) {
  const int shift = std::max(0, static_cast<int>(std::bit_width(value)) - kPrecision - 1);
  return (static_cast<size_t>(shift) << kPrecision) + (value >> shift);
}

uint64_t LargestIn(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket >> kPrecision, 1) - 1;
  return ((bucket - (shift << kPrecision) + 1) << shift) - 1;
}

}  // namespace

void Histogram::Add(std::chrono::nanoseconds value, int64_t count) {
  const size_t bucket = BucketOf(std::max<int64_t>(value.count(), 0));
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  buckets_[bucket] += count;
  count_ += count;
  max_ = std::max(max_, value);
}

void Histogram::Merge(const Histogram& other) {
  buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
  for (size_t i = 0; i < other.buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
  max_ = std::max(max_, other.max_);
}

std::chrono::nanoseconds Histogram::Percentile(int per_mille) const {
  int64_t rank = (count_ * per_mille + 999) / 1000;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    rank -= buckets_[i];
    if (rank <= 0) return std::min(max_, std::chrono::nanoseconds(LargestIn(i)));
  }
  return max_;
}

}  // namespace warpstring::cli::bench
