// The six reports on the CPU. Each is a class that sees a piece's hits in order, row by row.

#include "kernels/search/host_report.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/search/entries.h"

namespace warpstring {
namespace {

class Reporter {
 public:
  Reporter(const Automaton& automaton, Entries& entries)
      : automaton_(automaton), entries_(entries) {}
  virtual ~Reporter() = default;

  virtual void OnHit(const HostHit& /*hit*/) {}
  virtual void EndRow(int32_t /*row*/) {}  // Only for rows with a hit.
  virtual void EndPiece() {}

 protected:
  const Automaton& automaton() const { return automaton_; }
  Entries& entries() const { return entries_; }

  // Whether the match kind takes this hit. Call it once for each.
  bool Accept(const HostHit& hit) {
    if (!automaton_.backwards) return true;
    if (hit.row == last_row_ && hit.position < last_end_) return false;
    last_row_ = hit.row;
    last_end_ = hit.position + static_cast<int32_t>(automaton_.terminals[hit.terminal].best_length);
    return true;
  }

 private:
  Automaton automaton_;
  Entries& entries_;
  int32_t last_row_ = -1;
  int32_t last_end_ = 0;
};

class Matches final : public Reporter {
 public:
  using Reporter::Reporter;

  void OnHit(const HostHit& hit) override {
    if (!Accept(hit) || !entries().Admit(automaton().MatchCount(hit.terminal))) return;
    automaton().ForEachMatch(hit.terminal, [&](uint32_t id, uint32_t length) {
      entries().AddMatch(hit.row, id, automaton().StartOf(hit.position, length), length);
    });
  }
};

class MatchingRows final : public Reporter {
 public:
  using Reporter::Reporter;

  void EndRow(int32_t row) override {
    if (entries().Admit(1)) entries().Add(kSearchRows, row);
  }
};

class RowCounts final : public Reporter {
 public:
  using Reporter::Reporter;

  void OnHit(const HostHit& hit) override {
    if (Accept(hit)) count_ += automaton().MatchCount(hit.terminal);
  }

  void EndRow(int32_t row) override {
    if (!entries().Admit(1)) return;
    entries().Add(kSearchRows, row);
    entries().AddCount(std::exchange(count_, 0));
  }

 private:
  uint64_t count_ = 0;
};

class FirstPattern final : public Reporter {
 public:
  using Reporter::Reporter;

  void OnHit(const HostHit& hit) override {
    lowest_ = std::min(lowest_, {automaton().terminals[hit.terminal].lowest_id, hit.position});
  }

  void EndRow(int32_t row) override {
    const auto [id, position] = std::exchange(lowest_, kNone);
    if (!entries().Admit(1)) return;
    const uint32_t length = automaton().lengths[id];
    entries().AddMatch(row, id, automaton().StartOf(position, length), length);
  }

 private:
  static constexpr std::pair<uint32_t, int32_t> kNone = {~uint32_t{0}, 0};

  std::pair<uint32_t, int32_t> lowest_ = kNone;
};

class RowPatterns final : public Reporter {
 public:
  using Reporter::Reporter;

  void OnHit(const HostHit& hit) override {
    // The rest of a chain was seen with the first of its literals that this row has seen.
    for (uint32_t at = hit.terminal; at != kNoTerminal; at = automaton().terminals[at].shorter) {
      if (std::exchange(rows_seen_[at], hit.row + 1) == hit.row + 1) return;
      const Terminal& terminal = automaton().terminals[at];
      if (!entries().Admit(terminal.id_count)) return;
      automaton().ForEachId(terminal, [&](uint32_t id) { ids_.push_back(id); });
    }
  }

  void EndRow(int32_t row) override {
    std::ranges::sort(ids_);
    for (const uint32_t id : ids_) {
      entries().Add(kSearchRows, row);
      entries().Add(kSearchPatternIds, id);
    }
    ids_.clear();
  }

 private:
  absl::flat_hash_map<uint32_t, int32_t> rows_seen_;  // By terminal: 1 + the last row with it.
  std::vector<uint32_t> ids_;
};

class PatternCounts final : public Reporter {
 public:
  using Reporter::Reporter;

  void OnHit(const HostHit& hit) override {
    if (Accept(hit)) ++by_terminal_[hit.terminal];
  }

  void EndPiece() override {
    const Automaton& set = automaton();
    // Keyed by length and terminal. Going from the longest down, a literal's count is whole before
    // it is added to the next in its chain, so no chain is walked twice.
    std::map<std::pair<uint32_t, uint32_t>, uint64_t, std::greater<>> counts;
    absl::flat_hash_map<uint32_t, uint64_t> by_id;
    for (const auto& [at, count] : by_terminal_) {
      if (set.backwards) {
        by_id[set.terminals[at].best_id] += count;
      } else {
        counts[{set.terminals[at].length, at}] = count;
      }
    }
    int64_t size = std::ssize(by_id);
    for (const auto& [key, count] : counts) {
      const Terminal& terminal = set.terminals[key.second];
      size += terminal.id_count;
      if (terminal.shorter == kNoTerminal) continue;
      counts[{set.terminals[terminal.shorter].length, terminal.shorter}] += count;
    }
    if (!entries().AdmitSummand(size)) return;
    std::vector<std::pair<uint32_t, uint64_t>> sorted(by_id.begin(), by_id.end());
    for (const auto& entry : counts) {
      set.ForEachId(set.terminals[entry.first.second],
                    [&](uint32_t id) { sorted.emplace_back(id, entry.second); });
    }
    std::ranges::sort(sorted);
    for (const auto& [id, count] : sorted) {
      entries().Add(kSearchPatternIds, id);
      entries().AddCount(count);
    }
  }

 private:
  absl::flat_hash_map<uint32_t, uint64_t> by_terminal_;
};

template <typename ReportClass>
void Run(const LiteralSet& set, Report report, HitSource next_hits, Piece& piece) {
  Entries entries(piece, report);
  ReportClass reporter(set.View(set.table()->data()), entries);
  int32_t row = -1;
  for (auto hits = next_hits(); hits && piece.live(); hits = next_hits()) {
    for (const HostHit& hit : *hits) {
      if (hit.row != row && row >= 0) reporter.EndRow(row);
      row = hit.row;
      reporter.OnHit(hit);
    }
  }
  if (row >= 0) reporter.EndRow(row);
  reporter.EndPiece();
  entries.Settle();
}

}  // namespace

void ReportHits(const LiteralSet& set, Report report, HitSource next_hits, Piece& piece) {
  switch (report) {
    case Report::kMatches:
      return Run<Matches>(set, report, next_hits, piece);
    case Report::kRows:
      return Run<MatchingRows>(set, report, next_hits, piece);
    case Report::kRowPatterns:
      return Run<RowPatterns>(set, report, next_hits, piece);
    case Report::kFirstPattern:
      return Run<FirstPattern>(set, report, next_hits, piece);
    case Report::kRowCounts:
      return Run<RowCounts>(set, report, next_hits, piece);
    case Report::kPatternCounts:
      return Run<PatternCounts>(set, report, next_hits, piece);
  }
}

}  // namespace warpstring
