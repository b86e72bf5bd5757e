#include "client/cli/dedup/index.h"

#include <utility>

namespace warpstring::cli::dedup {
namespace {

// Lines from one template share bands without being duplicates. Comparing each with all the others
// would take quadratic time, and a true duplicate shares rarer bands too. An exact one always
// shares the last key.
constexpr int kMostLinesOfOneKey = 16;

}  // namespace

template <typename Visitor>
void Index::Table::ForEach(uint32_t key, const Visitor& visit) const {
  for (size_t at = Home(key); slots_[at].kept != kVacant; at = After(at)) {
    if (slots_[at].key == key) visit(slots_[at].kept);
  }
}

void Index::Table::Add(uint32_t key, uint32_t kept) {
  size_t at = Home(key);
  for (int equal = 0; slots_[at].kept != kVacant; at = After(at)) {
    if (slots_[at].key == key && ++equal == kMostLinesOfOneKey) return;
  }
  slots_[at] = {.key = key, .kept = kept};
  if (4 * ++taken_ > 3 * slots_.size()) Grow();
}

void Index::Table::Grow() {
  const Slots old = std::exchange(slots_, Slots(slots_.size() / 2 * 3));
  for (const Slot& slot : old) {
    if (slot.kept == kVacant) continue;
    size_t at = Home(slot.key);
    while (slots_[at].kept != kVacant) at = After(at);
    slots_[at] = slot;
  }
}

Index::Index(double threshold) {
  while (Similarity(least_agreement_ - 1) >= threshold) --least_agreement_;
}

std::optional<Index::Match> Index::FindOrKeep(const Fingerprint& line) {
  std::optional<Match> best;
  for (size_t band = 0; band < tables_.size(); ++band) {
    tables_[band].ForEach(line.keys[band], [&](uint32_t kept) {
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
    tables_[band].Add(line.keys[band], static_cast<uint32_t>(size()));
  }
  nibbles_.push_back(line.nibbles);
  return std::nullopt;
}

void Index::Prefetch(const Fingerprint& line) const {
  for (size_t band = 0; band < tables_.size(); ++band) tables_[band].Prefetch(line.keys[band]);
}

}  // namespace warpstring::cli::dedup
