#include "kernels/regex/unit_builder.h"

#include <algorithm>
#include <bit>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "kernels/regex/table_writer.h"

namespace warpstring {
namespace {

// Beyond this, one GPU thread would take too long over its stretch.
constexpr uint32_t kMaxStepsPerByte = 8192;

void AddPlace(uint32_t* set, uint32_t place) { set[place / 32] |= 1U << place % 32; }

bool IsShift(uint32_t source, Edge edge) {
  return edge.condition == kAlways && edge.place + 1U == source;
}

bool IsLoop(uint32_t source, Edge edge) {
  return edge.condition == kAlways && edge.place == source;
}

// A place's edges for the scan, where their order does not matter: one to each target. An edge may
// as well hold wherever the match can end, which makes more of them unconditional.
std::vector<Edge> JoinedEdges(const std::vector<Edge>& edges) {
  if (std::ranges::all_of(edges, [](Edge edge) { return edge.condition == kAlways; })) return edges;
  std::map<uint16_t, uint16_t> conditions;
  for (const Edge edge : edges) conditions[edge.place] |= edge.condition;
  const uint16_t accepting = conditions.contains(Edge::kAccept) ? conditions[Edge::kAccept] : 0;
  std::vector<Edge> joined;
  joined.reserve(conditions.size());
  for (const auto& [place, condition] : conditions) {
    joined.push_back({static_cast<uint16_t>(condition | accepting), place});
  }
  return joined;
}

// An upper bound of what FindSources counts, as only the takers of one class are live together.
uint32_t MostSteps(const Unit& unit, const DeviceTable& table) {
  const RegexTables set = {.words = table.data()};
  absl::flat_hash_map<uint32_t, uint32_t> lengths;
  const auto length_of = [&](uint32_t list) {
    const auto [entry, added] = lengths.emplace(list, 0);
    while (added && set.Get<FarSource>(list, entry->second).condition != 0) ++entry->second;
    return entry->second;
  };
  uint32_t most = 0;
  for (uint32_t rune_class = 0; rune_class < unit.class_count; ++rune_class) {
    uint32_t steps = 0;
    uint32_t done = 0;
    for (uint32_t w = 0; w < unit.live_words; ++w) {
      uint32_t far =
          table[unit.takers + rune_class * unit.live_words + w] & table[unit.far_targets + w];
      for (; far != 0; far &= far - 1) {
        const uint32_t list = table[unit.far_lists + w * 32 + LowestOne(far)];
        steps += 1 + (std::exchange(done, list) == list ? 0 : length_of(list));
      }
    }
    most = std::max(most, steps);
  }
  return 1 + unit.live_words + most;
}

}  // namespace

UnitBuilder::UnitBuilder(absl::Span<const RegexGraph> graphs, std::vector<uint32_t> ids)
    : ids_(std::move(ids)) {
  for (const uint32_t id : ids_) AddGraph(graphs[id]);
  FindSides();
  alphabet_.emplace(sets_, conditional_);
  words_ = std::max<uint32_t>(DivideUp<uint32_t>(places_.size(), 32), 1);
}

void UnitBuilder::AddGraph(const RegexGraph& graph) {
  std::vector<uint32_t> own_sets;
  for (const RuneSet& runes : graph.classes) {
    const auto [entry, added] = set_indexes_.emplace(runes.ranges(), sets_.size());
    if (added) sets_.push_back(&runes);
    own_sets.push_back(entry->second);
  }
  const auto moved = [base = places_.size()](std::vector<Edge> edges) {
    for (Edge& edge : edges) edge.place += edge.place == Edge::kAccept ? 0 : base;
    return edges;
  };
  const auto moved_list = [base = static_cast<uint32_t>(tags_.size() - 1)](uint32_t list) {
    return list == 0 ? 0 : base + list;
  };
  const auto moved_lists = [&](std::vector<uint32_t> lists) {
    std::ranges::transform(lists, lists.begin(), moved_list);
    return lists;
  };
  for (size_t i = 1; i < graph.tags.size(); ++i) {
    tags_.push_back({graph.tags[i].bound, moved_list(graph.tags[i].next)});
  }
  first_edges_.push_back(moved(graph.first_edges));
  first_tag_lists_.push_back(moved_lists(graph.first_tag_lists));
  for (const RegexGraph::Place& place : graph.places) {
    places_.push_back({own_sets[place.runes], moved(place.edges), moved_lists(place.tag_lists)});
  }
}

void UnitBuilder::FindSides() {
  std::set<uint32_t> conditions;
  const auto note = [&](const std::vector<Edge>& edges) {
    for (const Edge edge : edges) {
      if (edge.condition != kAlways) conditions.insert(edge.condition);
    }
  };
  for (const std::vector<Edge>& edges : first_edges_) note(edges);
  for (const RegexGraph::Place& place : places_) note(place.edges);
  conditional_ = !conditions.empty();
  constexpr uint32_t kFirstSideAfter = ConditionWhere([](uint32_t, uint32_t r) { return r == 0; });
  for (uint32_t side = 0; side < kSides; ++side) {
    while (std::ranges::any_of(conditions, [&](uint32_t condition) {
      return ((condition >> side ^ condition >> sides_[side]) & kFirstSideAfter) != 0;
    })) {
      ++sides_[side];
    }
  }
}

uint32_t UnitBuilder::most_walk_steps() const {
  size_t longest = 0;
  for (const std::vector<Edge>& edges : first_edges_) longest = std::max(longest, edges.size());
  for (const RegexGraph::Place& place : places_) longest = std::max(longest, place.edges.size());
  std::vector<uint32_t> lengths(tags_.size());
  for (size_t i = 1; i < tags_.size(); ++i) lengths[i] = 1 + lengths[tags_[i].next];
  return longest + std::ranges::max(lengths);
}

Unit UnitBuilder::WriteSets(DeviceTable& table) const {
  Unit unit = {.engine = Engine::kNfa,
               .live_words = words_,
               .state_words = words_ + 1,
               .class_count = alphabet_->size(),
               .context_words = conditional_ ? words_ : 0};
  std::ranges::copy(sides_, unit.idle_states);

  std::vector<std::vector<uint32_t>> places_by_set(sets_.size());
  PlaceSet shifts(words_);
  PlaceSet loops(words_);
  PlaceSet lasts((kContexts - 1) * unit.context_words + words_);
  PlaceSet firsts(lasts.size());
  const auto add_where = [&](PlaceSet& by_context, uint32_t condition, uint32_t place) {
    for (uint32_t context = 0; context < (conditional_ ? kContexts : 1); ++context) {
      if (Holds(condition, context)) AddPlace(&by_context[context * words_], place);
    }
  };
  for (uint32_t place = 0; place < places_.size(); ++place) {
    places_by_set[places_[place].runes].push_back(place);
    for (const Edge edge : JoinedEdges(places_[place].edges)) {
      if (edge.place == Edge::kAccept) add_where(lasts, edge.condition, place);
      if (IsShift(place, edge)) AddPlace(shifts.data(), place);
      if (IsLoop(place, edge)) AddPlace(loops.data(), place);
    }
  }
  for (const Edge edge : first_edges_.front()) {
    if (edge.place == Edge::kAccept) {
      unit.empty_condition |= edge.condition;
    } else {
      add_where(firsts, edge.condition, edge.place);
    }
  }
  PlaceSet takers(size_t{unit.class_count} * words_);
  for (uint32_t rune_class = 0; rune_class < unit.class_count; ++rune_class) {
    for (size_t set = 0; set < sets_.size(); ++set) {
      if (!Alphabet::Takes(*sets_[set], alphabet_->Example(rune_class))) continue;
      for (const uint32_t place : places_by_set[set]) AddPlace(&takers[rune_class * words_], place);
    }
  }
  unit.takers = AppendArray(table, takers);
  unit.shifts = AppendArray(table, shifts);
  unit.loops = AppendArray(table, loops);
  unit.lasts = AppendArray(table, lasts);
  unit.firsts = AppendArray(table, firsts);
  WriteFarEdges(unit, table);
  return unit;
}

void UnitBuilder::WriteFarEdges(Unit& unit, DeviceTable& table) const {
  // Two words for each FarSource, so that equal lists are easy to find.
  std::vector<std::vector<uint32_t>> sources(places_.size());
  for (uint32_t place = 0; place < places_.size(); ++place) {
    for (const Edge edge : JoinedEdges(places_[place].edges)) {
      if (edge.place == Edge::kAccept || IsShift(place, edge) || IsLoop(place, edge)) continue;
      std::vector<uint32_t>& list = sources[edge.place];
      const auto head =
          std::bit_cast<uint64_t>(FarSource{edge.condition, static_cast<uint16_t>(place / 32), 0});
      if (list.empty() || list[list.size() - 2] != head) {
        list.insert(list.end(), {static_cast<uint32_t>(head), 0});
      }
      list.back() |= 1U << place % 32;
    }
  }
  PlaceSet targets(words_);
  std::vector<uint32_t> lists(places_.size());
  absl::flat_hash_map<std::vector<uint32_t>, uint32_t> written;
  for (uint32_t place = 0; place < places_.size(); ++place) {
    if (sources[place].empty()) continue;
    AddPlace(targets.data(), place);
    sources[place].insert(sources[place].end(), {0, 0});
    const auto [entry, added] = written.emplace(std::move(sources[place]), 0);
    if (added) entry->second = AppendArray(table, entry->first);
    lists[place] = entry->second;
  }
  unit.far_targets = AppendArray(table, targets);
  unit.far_lists = AppendArray(table, lists);
}

std::vector<uint32_t> UnitBuilder::StartingIds(const uint32_t* live, uint32_t context) const {
  std::vector<uint32_t> ids;
  for (size_t i = 0; i < ids_.size(); ++i) {
    const auto is_open = [&](Edge edge) {
      return Holds(edge.condition, context) &&
             (edge.place == Edge::kAccept || (live[edge.place / 32] >> edge.place % 32 & 1) != 0);
    };
    if (std::ranges::any_of(first_edges_[i], is_open)) ids.push_back(ids_[i]);
  }
  return ids;
}

void UnitBuilder::WriteShared(Unit& unit, DeviceTable& table,
                              absl::Span<RegexEntry> entries) const {
  unit.regexes = AppendList(table, ids_);
  const std::vector<uint32_t> inner =
      StartingIds(PlaceSet(words_).data(), ContextBetween(kOtherByte, kOtherByte));
  unit.inner_starts = inner.empty() ? kNoRegexes : AppendList(table, inner);

  std::vector<uint16_t> byte_classes(256);
  for (uint32_t byte = 0; byte < 256; ++byte) byte_classes[byte] = alphabet_->ClassOf(byte);
  unit.byte_classes = AppendArray(table, byte_classes);
  const std::vector<uint32_t>& starts = alphabet_->starts();
  const std::vector<uint32_t>& classes = alphabet_->classes();
  const auto narrow = std::ranges::upper_bound(starts, 0x80U) - starts.begin() - 1;
  unit.wide_count = starts.size() - narrow;
  unit.wide_starts = AppendArray<uint32_t>(table, {starts.begin() + narrow, starts.end()});
  unit.wide_classes = AppendArray<uint32_t>(table, {classes.begin() + narrow, classes.end()});
  WriteEdges(unit, table, entries);
}

void UnitBuilder::WriteEdges(Unit& unit, DeviceTable& table, absl::Span<RegexEntry> entries) const {
  std::vector<Edge> edges;
  std::vector<uint32_t> tag_lists;
  const auto add = [&](const std::vector<Edge>& own, const std::vector<uint32_t>& own_tags) {
    const auto index = static_cast<uint32_t>(NextArrayIndex(table) + edges.size());
    edges.insert(edges.end(), own.begin(), own.end());
    edges.push_back({});
    tag_lists.insert(tag_lists.end(), own_tags.begin(), own_tags.end());
    tag_lists.push_back(0);
    return index;
  };
  std::vector<uint32_t> edge_lists;
  edge_lists.reserve(places_.size());
  for (const RegexGraph::Place& place : places_) {
    edge_lists.push_back(add(place.edges, place.tag_lists));
  }
  for (size_t i = 0; i < ids_.size(); ++i) {
    entries[ids_[i]].first_edges = add(first_edges_[i], first_tag_lists_[i]);
  }
  const uint32_t first_edge = AppendArray(table, edges);
  unit.edge_lists = AppendArray(table, edge_lists);
  if (tags_.size() == 1) return;
  unit.tag_distance = AppendArray(table, tag_lists) - first_edge;
  unit.tags = AppendArray(table, tags_);
}

std::optional<Unit> UnitBuilder::WriteNfa(DeviceTable& table,
                                          absl::Span<RegexEntry> entries) const {
  const size_t size_before = table.size();
  Unit unit = WriteSets(table);
  unit.cost = MostSteps(unit, table);
  if (unit.cost > kMaxStepsPerByte) {
    table.resize(size_before);
    return std::nullopt;
  }
  WriteShared(unit, table, entries);
  return unit;
}

}  // namespace warpstring
