#include "kernels/search/literal_matcher.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/search/host_occurrences.h"

namespace warpstring {

std::string LiteralMatcher::Key() const { return absl::StrCat("literals ", set_->serial()); }

absl::Status LiteralMatcher::FindCpu(const HostRows& rows, const Piece& piece, int32_t /*groups*/,
                                     MatchSink sink) const {
  const Automaton automaton = set_->View(set_->table()->data());
  HostOccurrences occurrences(*set_, rows);
  const Unfolder unfolder = occurrences.unfolder();
  std::vector<HostMatch> matches;
  HostMatch last = {.row = -1};
  for (auto hits = occurrences.NextHits(); hits && piece.wanted(); hits = occurrences.NextHits()) {
    matches.clear();
    for (const HostHit& hit : *hits) {
      if (hit.row == last.row && hit.position < last.end) continue;
      const Terminal& terminal = automaton.terminals[hit.terminal];
      last = {hit.row, terminal.best_id, hit.position,
              hit.position + static_cast<int32_t>(terminal.best_length)};
      HostMatch& match = matches.emplace_back(last);
      if (!unfolder.needed()) continue;
      unfolder.Unfold(match.row, match.start);
      unfolder.Unfold(match.row, match.end);
    }
    if (!matches.empty() && !sink(matches, {})) break;
  }
  return absl::OkStatus();
}

MatcherPtr MakeLiteralMatcher(std::shared_ptr<const LiteralSet> set) {
  return std::make_shared<LiteralMatcher>(std::move(set));
}

}  // namespace warpstring
