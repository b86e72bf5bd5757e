#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <vector>

#include "client/cli/dedup/fingerprint.h"
#include "client/cli/dedup/page_allocator.h"

namespace warpstring::cli::dedup {

// The fingerprints of the lines that were kept, which are numbered from 0. It takes about 400
// bytes for each, and a bounded time for a look-up.
class Index {
 public:
  static constexpr size_t kMaxSize = std::numeric_limits<int32_t>::max();

  struct Match {
    uint32_t kept = 0;
    int agreement = 0;
  };

  explicit Index(double threshold);

  // The most similar of the kept lines that share a band and reach the threshold, and of those the
  // first. If there is none, this line is kept. The size must be below kMaxSize.
  std::optional<Match> FindOrKeep(const Fingerprint& line);

  // Makes FindOrKeep faster, if it is called a few lines ahead.
  void Prefetch(const Fingerprint& line) const;

  size_t size() const { return nibbles_.size(); }

 private:
  // From a band's hash to the first kept lines that have it. A full bucket spills into the next.
  class Table {
   public:
    template <typename Visitor>
    void ForEach(uint32_t key, const Visitor& visit) const;
    void Add(uint32_t key, uint32_t kept);
    void Prefetch(uint32_t key) const { __builtin_prefetch(&buckets_[Home(key)]); }

   private:
    // One cache line, filled from the front. Counting in it takes no branch.
    struct alignas(64) Bucket {
      static constexpr int kSlots = 8;

      int Size() const;
      int Count(uint32_t key) const;  // A vacant slot counts for a key of 0.

      std::array<uint32_t, kSlots> keys;
      std::array<uint32_t, kSlots> numbers;  // Of the kept lines, from 1. 0 is vacant.
    };
    using Buckets = std::vector<Bucket, PageAllocator<Bucket>>;

    size_t Home(uint32_t key) const { return (uint64_t{key} * buckets_.size()) >> 32; }
    size_t After(size_t at) const { return at + 1 < buckets_.size() ? at + 1 : 0; }
    void Place(uint32_t key, uint32_t number);
    void Grow();

    Buckets buckets_ = Buckets(64);
    size_t taken_ = 0;
  };

  int least_agreement_ = kHashCount;
  std::deque<Fingerprint::Nibbles>
      nibbles_;  // Unlike a vector, it never needs room for two copies.
  std::array<Table, kBandCount + 1> tables_;
};

}  // namespace warpstring::cli::dedup
