#include "kernels/regex/nfa_cache.h"

#include <tuple>
#include <type_traits>

#include "absl/hash/hash.h"
#include "absl/types/span.h"

namespace warpstring {
namespace {

// With the map, that makes 16 MiB at most.
constexpr size_t kMaxWords = 2 << 20;
// A miss costs about as much as this many steps without the cache.
constexpr int64_t kMissCost = 3;
constexpr int64_t kRestPerMiss = 32;

}  // namespace

NfaCache& NfaCache::OfThisThread() {
  thread_local NfaCache cache;
  return cache;
}

void NfaCache::Use(uint64_t serial) {
  if (serial == serial_) return;
  serial_ = serial;
  Forget();
  resting_bytes_ = 0;
}

void NfaCache::Forget() {
  if (misses_ * kMissCost > bytes_) resting_bytes_ = misses_ * kRestPerMiss;
  records_.clear();
  by_hash_.clear();
  bytes_ = misses_ = 0;
  ++generation_;
}

bool NfaCache::Pays(int32_t bytes) {
  if (resting_bytes_ > 0) {
    resting_bytes_ -= bytes;
    return false;
  }
  bytes_ += bytes;
  return true;
}

uint32_t NfaCache::RecordOf(const RegexTables& set, const Unit& unit, const uint32_t* state) {
  const auto key = std::tuple(unit.regexes, absl::MakeConstSpan(state, unit.state_words));
  const uint64_t hash = absl::Hash<std::remove_const_t<decltype(key)>>()(key);
  if (const auto found = by_hash_.find(hash); found != by_hash_.end()) {
    const uint32_t* known = &records_[found->second];
    if (known[0] == unit.regexes && std::equal(state, state + unit.state_words, known + kState)) {
      return found->second;
    }
  }
  const size_t words = kState + unit.state_words + 2 * unit.class_count;
  if (records_.size() + words > kMaxWords) Forget();
  const auto record = static_cast<uint32_t>(records_.size());
  records_.reserve(kMaxWords);
  records_.resize(record + words);
  records_[record] = unit.regexes;
  for (uint32_t side = 0; side < kSides; ++side) {
    records_[record + kStarts + side] = StartingRegexes(set, unit, state, side);
  }
  std::copy_n(state, unit.state_words, &records_[record + kState]);
  return by_hash_[hash] = record;
}

NfaCache::Move NfaCache::Learn(const RegexTables& set, const Unit& unit, uint32_t record,
                               const Crossing& crossing, uint32_t* scratch) {
  ++misses_;
  std::copy_n(&records_[record + kState], unit.state_words, scratch);
  const uint32_t steps = StepNfa(set, unit, crossing, scratch);
  const int64_t generation = generation_;
  const Move move = {RecordOf(set, unit, scratch), steps};
  if (generation == generation_) {
    uint32_t* known = &records_[record + kState + unit.state_words + 2 * crossing.rune_class];
    known[0] = move.record;
    known[1] = move.steps;
  }
  return move;
}

}  // namespace warpstring
