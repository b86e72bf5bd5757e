#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "kernels/core/device_stream.h"
#include "kernels/regex/alphabet.h"
#include "kernels/regex/graph.h"
#include "kernels/regex/unit.h"

namespace warpstring {

// Turns the graphs of some regexes into one unit.
class UnitBuilder {
 public:
  // `ids` ascend and index `graphs`. Their places are at most RegexGraph::kMaxPlaces in all.
  UnitBuilder(absl::Span<const RegexGraph> graphs, std::vector<uint32_t> ids);

  // Both append the unit's arrays to `table` and note its regexes' first edges in `entries`, unless
  // they return nothing. A DFA takes its effort from `budget`, and fails once that is spent.
  std::optional<Unit> WriteDfa(int64_t& budget, DeviceTable& table,
                               absl::Span<RegexEntry> entries) const;
  // Only for one regex. It fails if a byte could take too many steps.
  std::optional<Unit> WriteNfa(DeviceTable& table, absl::Span<RegexEntry> entries) const;

  // The most edges that a walk tries at one boundary, and tags that it passes there.
  uint32_t most_walk_steps() const;

 private:
  using PlaceSet = std::vector<uint32_t>;

  void AddGraph(const RegexGraph& graph);
  void FindSides();
  // The bit-parallel automaton, from which a DFA is built too.
  Unit WriteSets(DeviceTable& table) const;
  void WriteFarEdges(Unit& unit, DeviceTable& table) const;
  void WriteShared(Unit& unit, DeviceTable& table, absl::Span<RegexEntry> entries) const;
  void WriteEdges(Unit& unit, DeviceTable& table, absl::Span<RegexEntry> entries) const;
  std::vector<uint32_t> StartingIds(const uint32_t* live, uint32_t context) const;

  std::vector<uint32_t> ids_;
  std::vector<std::vector<Edge>> first_edges_;  // For each of ids_.
  std::vector<std::vector<uint32_t>> first_tag_lists_;
  std::vector<Tag> tags_ = {Tag()};
  std::vector<RegexGraph::Place> places_;  // Their `runes` index sets_.
  std::map<std::vector<RuneRange>, uint32_t> set_indexes_;
  std::vector<const RuneSet*> sets_;
  bool conditional_ = false;
  uint32_t sides_[kSides] = {};  // For each Side after a boundary, the first that acts alike.
  std::optional<Alphabet> alphabet_;
  uint32_t words_ = 0;
};

}  // namespace warpstring
