#include "kernels/regex/warp_tables.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/regex/table_writer.h"

namespace warpstring {
namespace {

constexpr size_t kMaxFarRowWords = 1 << 20;
constexpr size_t kMaxTakerWords = 1 << 22;  // See PackedCrossing.

std::vector<uint32_t> RowsOfList(const Unit& unit, const DeviceTable& table, uint32_t list) {
  const RegexTables set = {.words = table.data()};
  std::map<uint32_t, std::vector<uint32_t>> by_condition;
  for (uint32_t i = 0;; ++i) {
    const auto source = set.Get<FarSource>(list, i);
    if (source.condition == 0) break;
    std::vector<uint32_t>& sources = by_condition[source.condition];
    sources.resize(unit.live_words);
    sources[source.word] |= source.places;
  }
  std::vector<uint32_t> rows;
  size_t left = by_condition.size();
  for (const auto& [condition, sources] : by_condition) {
    rows.push_back(condition | (--left > 0 ? Unit::kMoreRows : 0));
    rows.insert(rows.end(), sources.begin(), sources.end());
  }
  return rows;
}

// The most rows that one step follows, as only the takers of one class are live together.
uint32_t MostRows(const Unit& unit, const DeviceTable& table,
                  const std::vector<uint32_t>& rows_by_place) {
  std::vector<uint32_t> counts(rows_by_place.size());
  for (size_t place = 0; place < counts.size(); ++place) {
    for (uint32_t row = rows_by_place[place]; row != 0; ++counts[place]) {
      row = (table[row] & Unit::kMoreRows) != 0 ? row + 1 + unit.live_words : 0;
    }
  }
  uint32_t most = 0;
  for (uint32_t rune_class = 0; rune_class < unit.class_count; ++rune_class) {
    uint32_t rows = 0;
    for (uint32_t w = 0; w < unit.live_words; ++w) {
      uint32_t far =
          table[unit.takers + rune_class * unit.live_words + w] & table[unit.far_targets + w];
      for (; far != 0; far &= far - 1) rows += counts[w * 32 + LowestOne(far)];
    }
    most = std::max(most, rows);
  }
  return most;
}

std::vector<uint32_t> WatchedPlaces(const Unit& unit, const DeviceTable& table) {
  std::vector<uint32_t> watched(unit.live_words);
  for (uint32_t w = 0; w < unit.live_words; ++w) {
    watched[w] = table[unit.far_targets + w];
    for (uint32_t context = 0; context < kContexts; ++context) {
      if (context / kSides == kRowEdge) continue;
      watched[w] |= table[unit.firsts + context * unit.context_words + w];
    }
  }
  return watched;
}

std::vector<uint32_t> WakingClasses(const Unit& unit, const DeviceTable& table) {
  std::vector<uint32_t> wakes(unit.class_count);
  for (uint32_t w = 0; w < unit.live_words; ++w) {
    uint32_t lasts = 0;
    for (uint32_t context = 0; context < kContexts; ++context) {
      lasts |= table[unit.lasts + context * unit.context_words + w];
    }
    for (uint32_t rune_class = 0; rune_class < unit.class_count; ++rune_class) {
      wakes[rune_class] |= lasts & table[unit.takers + rune_class * unit.live_words + w];
    }
  }
  return wakes;
}

}  // namespace

void PrepareForWarp(size_t places, Unit& unit, DeviceTable& table) {
  if (unit.live_words > kMaxWarpWords ||
      size_t{unit.class_count} * unit.live_words > kMaxTakerWords) {
    return;
  }
  const size_t size_before = table.size();
  std::vector<uint32_t> rows_by_place(places);
  absl::flat_hash_map<uint32_t, uint32_t> rows_by_list = {{0, 0}};
  for (size_t place = 0; place < rows_by_place.size(); ++place) {
    const auto [entry, added] = rows_by_list.emplace(table[unit.far_lists + place], 0);
    if (added) entry->second = AppendArray(table, RowsOfList(unit, table, entry->first));
    rows_by_place[place] = entry->second;
    if (table.size() - size_before > kMaxFarRowWords) {
      table.resize(size_before);
      return;
    }
  }
  // The limits on work count a list that places share once, but a warp follows it for each.
  if (MostRows(unit, table, rows_by_place) > 2 * unit.cost) {
    table.resize(size_before);
    return;
  }
  unit.far_rows = AppendArray(table, rows_by_place);
  unit.watched = AppendArray(table, WatchedPlaces(unit, table));
  unit.wakers = AppendArray(table, WakingClasses(unit, table));
}

}  // namespace warpstring
