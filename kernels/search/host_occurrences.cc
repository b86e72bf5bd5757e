#include "kernels/search/host_occurrences.h"

#include "kernels/search/ascii.h"
#include "kernels/search/whole_word.h"

namespace warpstring {

HostOccurrences::HostOccurrences(const LiteralSet& set, const HostRows& rows)
    : set_(set),
      rows_(rows),
      folded_(set.folds_rows() ? Fold(rows) : std::nullopt),
      scanned_(folded_ ? folded_->rows : rows),
      scanner_(set, scanned_) {}

std::optional<HostOccurrences::FoldedRows> HostOccurrences::Fold(const HostRows& rows) {
  if (SkipAscii(rows.data(), 0, rows.bytes()) == rows.bytes()) return std::nullopt;
  FoldedRows folded = {.rows = rows};
  if (folded.rows.owned_data() == nullptr) {
    folded.rows.SetData(Column(reinterpret_cast<const char*>(rows.data()), rows.bytes()));
  }
  folded.lost = FoldInPlace(folded.rows.owned_data(), folded.rows.mutable_offsets());
  return folded;
}

std::optional<absl::Span<const HostHit>> HostOccurrences::NextHits() {
  if (scanner_.done()) return std::nullopt;
  const absl::Span<const HostHit> hits = scanner_.ScanWindow();
  if (!set_.whole_word()) return hits;
  const Automaton automaton = set_.View(set_.table()->data());
  const uint32_t* words = WordTable()->data();
  kept_.clear();
  for (HostHit hit : hits) {
    const absl::Span<const uint8_t> row = scanned_.Row(hit.row);
    const WordEdges edges = {words, row.data(), static_cast<int32_t>(row.size())};
    hit.terminal = edges.Keep(automaton, hit.position, hit.terminal);
    if (hit.terminal != kNoTerminal) kept_.push_back(hit);
  }
  return absl::MakeConstSpan(kept_);
}

Unfolder HostOccurrences::unfolder() const {
  if (!folded_) return {};
  return {{folded_->lost.data(), static_cast<int32_t>(folded_->lost.size())},
          scanned_.offsets().data(),
          rows_.offsets().data()};
}

}  // namespace warpstring
