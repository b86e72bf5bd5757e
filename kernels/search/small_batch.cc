// A batch of a few kilobytes takes less time than the launches and waits of the full search. So the
// device only scans it, with one copy, one launch and one wait, and writes its findings straight
// into pinned memory. The host then makes the report, as it would after a scan of its own.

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

// The pieces' bytes as they are, line endings included, and where their rows lie in them.
struct PackedRows {
  ScanText text;
  std::vector<RowRange> rows;
};

PackedRows Upload(absl::Span<Piece* const> pieces, int32_t bytes, bool backwards,
                  Workspace& workspace) {
  // The edges follow the data, after zeros up to the end of its last group, to share its copy.
  const int32_t groups = DivideUp(bytes, kGroupBytes);
  const int32_t padding = groups * kGroupBytes - bytes;
  std::vector<uint8_t> tail(padding + groups * sizeof(uint32_t));
  auto* data = workspace.Allocate<uint8_t>(bytes + std::ssize(tail));
  if (data == nullptr) return {};
  PackedRows packed = {
      .text = {data, bytes, reinterpret_cast<const uint32_t*>(data + bytes + padding)}};
  packed.rows.reserve(pieces.size() + bytes / kGroupBytes);
  const auto add_row = [&](int32_t begin, std::string_view row) {
    const int32_t end = begin + static_cast<int32_t>(row.size());
    packed.rows.push_back({begin, end});
    const int32_t edge = backwards ? end - 1 : begin;
    if (!row.empty()) tail[padding + edge / 8] |= 1U << edge % 8;
  };
  int32_t size = 0;
  for (Piece* piece : pieces) {
    const size_t first_row = packed.rows.size();
    const std::string_view whole = piece->input.data();
    const bool scattered = piece->input.form() == Input::Form::kStrings;
    piece->input.ForEachRow([&](std::string_view row) {
      add_row(scattered ? size : size + static_cast<int32_t>(row.data() - whole.data()), row);
      if (!scattered) return;
      workspace.UploadTo(data + size, row.data(), std::ssize(row));
      size += static_cast<int32_t>(row.size());
    });
    workspace.UploadTo(data + size, whole.data(), std::ssize(whole));
    size += static_cast<int32_t>(whole.size());
    piece->outcome.row_count = static_cast<int64_t>(packed.rows.size() - first_row);
  }
  workspace.UploadTo(data + bytes, tail.data(), std::ssize(tail));
  return packed;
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
  int64_t weight = 0;
  int64_t bytes = 0;
  for (const Piece* piece : pieces) {
    weight += piece->input.weight();
    bytes += piece->input.bytes();
  }
  if (weight > kMaxWeight) return false;
  const Chunks chunks = PlanChunks(static_cast<int32_t>(bytes), set_->max_length());
  const int64_t groups = chunks.padded_groups();
  auto* words = workspace.AllocateMapped<uint32_t>(groups * (1 + kGroupBytes) + chunks.count);
  if (words == nullptr) return false;
  const Findings found = {words, words + groups + chunks.count,
                          reinterpret_cast<int32_t*>(words + groups)};

  const uint32_t* table = workspace.Resident(set_->table());
  const Automaton automaton = set_->View(set_->table()->data());
  workspace.Mark(Milestone::kStart);
  const PackedRows packed =
      Upload(pieces, static_cast<int32_t>(bytes), automaton.backwards, workspace);
  workspace.Mark(Milestone::kUploaded);
  if (!workspace.ok()) return true;
  ScanAsync(*set_, set_->View(table), packed.text, chunks, found, workspace);
  workspace.Mark(Milestone::kComputed);
  workspace.Mark(Milestone::kDownloaded);
  workspace.Wait();
  if (!workspace.ok()) return true;

  std::vector<HostHit> hits;  // With rows that count from the batch's first.
  int32_t row = 0;
  ForEachHit(chunks, found, automaton.backwards, [&](int32_t position, uint32_t state) {
    while (row < std::ssize(packed.rows) && packed.rows[row].end <= position) ++row;
    // A hit between two rows is in a line ending.
    if (row == std::ssize(packed.rows) || position < packed.rows[row].begin) return;
    hits.push_back({position - packed.rows[row].begin, row, automaton.TerminalOf(state)});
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
    ReportHits(*set_, report_, [&own] { return std::exchange(own, std::nullopt); }, *piece);
  }
  return true;
}

}  // namespace warpstring
