#include "client/cli/dedup/index.h"

#include <utility>

namespace warpstring::cli::dedup {
namespace {

// Lines from one template share bands without being duplicates. Comparing each with all the others
// would take quadratic time, and a true duplicate shares rarer bands too. An exact one always
// shares the last key.
constexpr int kMostLinesOfOneKey = 16;

}  // namespace

int Index::Table::Bucket::Size() const {
  int size = 0;
  for (const uint32_t number : numbers) size += number != 0 ? 1 : 0;
  return size;
}

int Index::Table::Bucket::Count(uint32_t key) const {
  int count = 0;
  for (const uint32_t each : keys) count += each == key ? 1 : 0;
  return count;
}

template <typename Visitor>
void Index::Table::ForEach(uint32_t key, const Visitor& visit) const {
  for (size_t at = Home(key);; at = After(at)) {
    const Bucket& bucket = buckets_[at];
    if (bucket.Count(key) > 0) {
      for (int slot = 0; slot < Bucket::kSlots; ++slot) {
        if (bucket.keys[slot] == key && bucket.numbers[slot] != 0) visit(bucket.numbers[slot] - 1);
      }
    }
    if (bucket.numbers.back() == 0) return;
  }
}

void Index::Table::Add(uint32_t key, uint32_t kept) {
  Place(key, kept + 1);
  if (4 * ++taken_ > 3 * buckets_.size() * Bucket::kSlots) Grow();
}

void Index::Table::Place(uint32_t key, uint32_t number) {
  size_t at = Home(key);
  while (buckets_[at].numbers.back() != 0) at = After(at);
  Bucket& bucket = buckets_[at];
  const int slot = bucket.Size();
  bucket.keys[slot] = key;
  bucket.numbers[slot] = number;
}

void Index::Table::Grow() {
  const Buckets old = std::exchange(buckets_, Buckets(buckets_.size() / 2 * 3));
  for (const Bucket& bucket : old) {
    const int size = bucket.Size();
    for (int slot = 0; slot < size; ++slot) Place(bucket.keys[slot], bucket.numbers[slot]);
  }
}

Index::Index(double threshold) {
  while (Similarity(least_agreement_ - 1) >= threshold) --least_agreement_;
}

std::optional<Index::Match> Index::FindOrKeep(const Fingerprint& line) {
  std::optional<Match> best;
  std::array<int, kBandCount + 1> sharers = {};
  for (size_t band = 0; band < tables_.size(); ++band) {
    tables_[band].ForEach(line.keys[band], [&](uint32_t kept) {
      ++sharers[band];
      if (best.has_value() && best->kept == kept) return;
      const int agreement = Agreement(line.nibbles, nibbles_[kept]);
      if (agreement < least_agreement_) return;
      if (!best.has_value() || agreement > best->agreement ||
          (agreement == best->agreement && kept < best->kept)) {
        best = Match{.kept = kept, .agreement = agreement};
      }
    });
  }
  if (best.has_value()) return best;
  for (size_t band = 0; band < tables_.size(); ++band) {
    if (sharers[band] == kMostLinesOfOneKey) continue;
    tables_[band].Add(line.keys[band], static_cast<uint32_t>(size()));
  }
  nibbles_.push_back(line.nibbles);
  return std::nullopt;
}

void Index::Prefetch(const Fingerprint& line) const {
  for (size_t band = 0; band < tables_.size(); ++band) tables_[band].Prefetch(line.keys[band]);
}

}  // namespace warpstring::cli::dedup
