#include "kernels/regex/host_filter.h"

#include <algorithm>
#include <utility>

namespace warpstring {
namespace {

// Past this, a literal's triggers are worth a look-up that skips those already set.
constexpr uint32_t kFewTriggers = 8;

}  // namespace

HostFilter::HostFilter(const RegexSet& set, const HostRows& rows)
    : rows_(rows), filter_(set.Filter(set.table->data())), seen_(filter_.clause_words()) {
  ListPassing(unfiltered_);
  if (set.literals == nullptr) return;
  automaton_ = set.literals->View(set.literals->table()->data());
  scanner_.emplace(*set.literals, rows);
}

bool HostFilter::Next() {
  do {
    const int32_t hit_row = NextHitRow();
    row_ = unfiltered_.empty() ? hit_row : row_ + 1;
    if (row_ >= rows_.count()) return false;
    has_hits_ = row_ == hit_row;
    if (has_hits_) TakeHitsOfRow();
  } while (units().empty());
  return true;
}

int32_t HostFilter::NextHitRow() {
  while (hits_.empty() && scanner_ && !scanner_->done()) hits_ = scanner_->ScanWindow();
  return hits_.empty() ? rows_.count() : hits_.front().row;
}

void HostFilter::TakeHitsOfRow() {
  std::ranges::fill(seen_, 0);
  for (; NextHitRow() == row_; hits_.remove_prefix(1)) {
    const uint32_t terminal = hits_.front().terminal;
    if (automaton_.terminals[terminal].chain_patterns > kFewTriggers &&
        std::exchange(rows_seen_[terminal], row_ + 1) == row_ + 1) {
      continue;
    }
    automaton_.ForEachInChain(terminal, [&](uint32_t literal, uint32_t /*length*/) {
      const uint32_t bit = filter_.triggers[literal];
      seen_[bit / 32] |= 1U << bit % 32;
    });
  }
  ListPassing(passing_);
}

void HostFilter::ListPassing(std::vector<uint32_t>& units) const {
  units.clear();
  for (int32_t word = 0; word < filter_.unit_words; ++word) {
    for (uint32_t bits = filter_.Passing(seen_.data(), word); bits != 0; bits &= bits - 1) {
      units.push_back(word * 32 + LowestOne(bits));
    }
  }
}

}  // namespace warpstring
