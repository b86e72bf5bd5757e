// A batch of a few kilobytes takes less time than the launches and waits of the full search. So the
// device only scans it, with one launch and one wait, reading and writing the host's pinned memory.
// The host then makes the report, as it would after a scan of its own.

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/search/device_scan.h"
#include "kernels/search/host_report.h"
#include "kernels/search/literal_search.h"

namespace warpstring {
namespace {

// Beyond this, finding rows and reporting on the host costs more than it saves.
constexpr int64_t kMaxWeight = 256 << 10;

struct RowRange {
  int32_t begin;
  int32_t end;
};

// Copies the pieces' bytes as they are, line endings included, and marks the edges of their rows.
std::vector<RowRange> Pack(absl::Span<Piece* const> pieces, bool backwards, char* data,
                           absl::Span<uint32_t> edges) {
  std::ranges::fill(edges, 0);
  std::vector<RowRange> rows;
  rows.reserve(pieces.size() + edges.size());
  const auto add_row = [&](int64_t begin, std::string_view row) {
    rows.push_back({static_cast<int32_t>(begin), static_cast<int32_t>(begin + std::ssize(row))});
    const int32_t edge = backwards ? rows.back().end - 1 : rows.back().begin;
    if (!row.empty()) edges[edge / kGroupBytes] |= 1U << edge % kGroupBytes;
  };
  int64_t size = 0;
  const auto append = [&](std::string_view bytes) {
    std::ranges::copy(bytes, data + size);
    size += std::ssize(bytes);
  };
  for (Piece* piece : pieces) {
    const size_t first_row = rows.size();
    const std::string_view whole = piece->input.data();
    const bool scattered = piece->input.form() == Input::Form::kStrings;
    piece->input.ForEachRow([&](std::string_view row) {
      add_row(scattered ? size : size + (row.data() - whole.data()), row);
      if (scattered) append(row);
    });
    append(whole);
    piece->outcome.row_count = static_cast<int64_t>(rows.size() - first_row);
  }
  // The scan reads the whole of the last group.
  std::fill(data + size, data + edges.size() * kGroupBytes, 0);
  return rows;
}

// Calls visit(position, state) for each hit, in order.
template <typename Visit>
void ForEachHit(const Chunks& chunks, const Findings& found, bool backwards, Visit visit) {
  for (int32_t chunk = 0; chunk < chunks.count; ++chunk) {
    const int32_t count = found.counts[chunk];
    for (int32_t group = 0, rank = 0; rank < count; ++group) {
      for (uint32_t mask = found.masks[chunks.Slot(chunk, group)]; mask != 0; mask &= mask - 1) {
        visit((chunk * chunks.groups_each + group) * kGroupBytes + std::countr_zero(mask),
              found.states[chunks.Slot(chunk, backwards ? count - 1 - rank : rank)]);
        ++rank;
      }
    }
  }
}

}  // namespace

bool LiteralSearchStage::RunCudaOnInput(absl::Span<Piece* const> pieces,
                                        Workspace& workspace) const {
  if (set_->folds_rows() || set_->whole_word() || unit() != PositionUnit::kBytes) return false;
  int64_t weight = 0;
  int64_t bytes = 0;
  for (const Piece* piece : pieces) {
    weight += piece->input.weight();
    bytes += piece->input.bytes();
  }
  if (weight > kMaxWeight) return false;
  const Chunks chunks = PlanChunks(static_cast<int32_t>(bytes), set_->max_length());
  const int64_t groups = chunks.padded_groups();
  auto* next = workspace.AllocateMapped<uint32_t>(groups * (kGroupBytes / 4 + 2 + kGroupBytes) +
                                                  chunks.count);
  if (next == nullptr) return false;
  const auto take = [&next](int64_t words) { return std::exchange(next, next + words); };
  auto* data = reinterpret_cast<char*>(take(groups * kGroupBytes / 4));
  uint32_t* edges = take(groups);
  const Findings found = {.masks = take(groups),
                          .states = take(groups * kGroupBytes),
                          .counts = reinterpret_cast<int32_t*>(take(chunks.count))};

  const uint32_t* table = workspace.Resident(set_->table());
  if (!workspace.ok()) return true;
  const Automaton automaton = set_->View(set_->table()->data());
  const std::vector<RowRange> ranges =
      Pack(pieces, automaton.backwards, data, {edges, static_cast<size_t>(chunks.groups)});
  workspace.Mark(Milestone::kUploaded);
  ScanAsync(*set_, set_->View(table),
            {reinterpret_cast<const uint8_t*>(data), static_cast<int32_t>(bytes), edges}, chunks,
            found, workspace);
  workspace.Mark(Milestone::kComputed);
  workspace.Wait();
  if (!workspace.ok()) return true;

  std::vector<HostHit> hits;  // With rows that count from the batch's first.
  int32_t row = 0;
  ForEachHit(chunks, found, automaton.backwards, [&](int32_t position, uint32_t state) {
    while (row < std::ssize(ranges) && ranges[row].end <= position) ++row;
    // A hit between two rows is in a line ending.
    if (row == std::ssize(ranges) || position < ranges[row].begin) return;
    hits.push_back({position - ranges[row].begin, row, automaton.TerminalOf(state)});
  });
  size_t end = 0;
  int32_t first_row = 0;
  for (Piece* piece : pieces) {
    const size_t begin = end;
    const auto rows = static_cast<int32_t>(piece->outcome.row_count);
    for (; end < hits.size() && hits[end].row < first_row + rows; ++end) hits[end].row -= first_row;
    first_row += rows;
    std::optional<absl::Span<const HostHit>> own = absl::MakeSpan(hits).subspan(begin, end - begin);
    piece->outcome.columns.resize(layout().size());
    ReportHits(*set_, report(), [&own] { return std::exchange(own, std::nullopt); }, *piece);
  }
  return true;
}

}  // namespace warpstring
