#include <vector>

#include "kernels/device/primitives.h"
#include "kernels/text/device_characters.cuh"
#include "kernels/text/normal_parts.h"
#include "kernels/text/normal_step.h"

namespace warpstring {
namespace {

// Their text then fits one buffer.
constexpr int64_t kMostNormalParts = kMaxBufferBytes / 4;

// One scan sums the edits in the low bits and the parts in the high ones.
constexpr int kNormalEditBits = 30;
constexpr int64_t kNormalEditMask = (int64_t{1} << kNormalEditBits) - 1;

struct NormalWork {
  DeviceRows rows;
  NormalTable table;
  NotedBytes noted;
};

// The stretches to rewrite, and their parts.
struct Stretches {
  EditArrays edits;
  int32_t* first_parts;  // For each edit, and then the number of parts.
  NormalPart* parts;
  int32_t part_count;
};

// Notes the characters that are not plain, and tells whether the text may change. It takes all rows
// as one, which can only add false alarms. Waits.
bool NoteCandidates(const NormalWork& work, Workspace& workspace) {
  auto* may_change = workspace.AllocateFilled<uint32_t>(1, 0);
  ForEachAsync(
      work.rows.vectors(),
      [=] WS_KERNEL(int32_t index) {
        const uint8_t* data = work.rows.data;
        const int32_t bytes = work.rows.bytes;
        const int32_t begin = index * Vector::kBytes;
        uint32_t noted = 0;
        bool alarm = false;
        uint32_t leads = LeadsOfVector(LoadAligned<Vector>(data, index), bytes - begin);
        for (; leads != 0; leads &= leads - 1) {
          const int bit = LowestOne(leads);
          const int32_t at = begin + bit;
          const NormalEntry entry = work.table.At(DecodeUtf8(data + at, bytes - at).rune);
          if (entry.plain()) continue;
          noted |= 1U << bit;
          alarm |= entry.may_change();
          if (alarm || at == 0) continue;
          const int32_t before = SequenceStart(data, bytes, at - 1);
          alarm = work.table.At(DecodeUtf8(data + before, bytes - before).rune).combining_class() >
                  entry.combining_class();
        }
        work.noted.SetVector(index, noted);
        if (alarm) RaiseFlag(may_change);
      },
      workspace);
  return workspace.ReadOne(may_change, 0) != 0;
}

// Decomposes the characters that are noted in one word. Those that follow each other in a row make
// one stretch. It calls open(row, start) where one starts, add(part) for each part, and
// reach(end) after each character, with positions in the row.
template <typename Open, typename Add, typename Reach>
WS_DEVICE void DecomposeWord(const NormalWork& work, const RowFinder& finder, int32_t word,
                             Open open, Add add, Reach reach) {
  int32_t last_end = -1;
  work.noted.ForEachIn(word, finder, [&](int32_t position, const RisingRow& row) {
    const uint8_t* text = work.rows.data + row.begin;
    const int32_t at = position - row.begin;
    const Utf8Sequence sequence = DecodeUtf8(text + at, row.size() - at);
    const NormalEntry entry = work.table.At(sequence.rune);
    if (entry.plain()) return;  // The row's end has cut it.

    if (position != last_end || at == 0) {
      // A plain character is not noted, so the one that attaches to it brings it along. Where there
      // is none, a blank keeps the stretch apart from the one before.
      const int32_t start =
          entry.attaches() && at > 0 ? SequenceStart(text, row.size(), at - 1) : at;
      const uint32_t base =
          start < at ? DecodeUtf8(text + start, row.size() - start).rune : Utf8Sequence::kStray;
      const NormalEntry base_entry = work.table.At(base);
      const bool brings_base = base <= kMaxRune && base_entry.plain();
      open(row.index, brings_base ? start : at);
      if (brings_base) work.table.ForEachPart(base, base_entry, add);
      if (entry.attaches() && base > kMaxRune) add(NormalPart{NormalPart::kNothing});
    }
    work.table.ForEachPart(sequence.rune, entry, add);
    reach(at + sequence.bytes);
    last_end = position + sequence.bytes;
  });
}

// Waits.
Stretches DecomposeNoted(const NormalWork& work, const RowFinder& finder, Workspace& workspace) {
  const int32_t words = work.noted.words();
  auto* firsts = workspace.Allocate<int64_t>(words + 1);
  ForEachAsync(
      words,
      [=] WS_KERNEL(int32_t word) {
        int32_t edits = 0;
        int32_t parts = 0;
        DecomposeWord(
            work, finder, word, [&](int32_t /*row*/, int32_t /*start*/) { ++edits; },
            [&](NormalPart /*part*/) { ++parts; }, [](int32_t /*end*/) {});
        firsts[word] = int64_t{parts} << kNormalEditBits | edits;
      },
      workspace);
  PrefixSumAsync(firsts, words, workspace);

  int64_t total = workspace.ReadOne(firsts, words);
  if (total >> kNormalEditBits > kMostNormalParts) {
    workspace.Update(absl::ResourceExhaustedError("the batch decomposes past one buffer"));
    total = 0;
  }
  const auto edit_count = static_cast<int32_t>(total & kNormalEditMask);
  const auto part_count = static_cast<int32_t>(total >> kNormalEditBits);
  const Stretches found = {EditArrays(edit_count, workspace),
                           workspace.Allocate<int32_t>(edit_count + 1),
                           workspace.Allocate<NormalPart>(part_count + 1), part_count};
  ForEachAsync(
      words,
      [=] WS_KERNEL(int32_t word) {
        auto edit = static_cast<int32_t>(firsts[word] & kNormalEditMask) - 1;
        auto next_part = static_cast<int32_t>(firsts[word] >> kNormalEditBits);
        if (word == 0) found.first_parts[edit_count] = part_count;
        DecomposeWord(
            work, finder, word,
            [&](int32_t row, int32_t start) {
              found.edits.rows[++edit] = row;
              found.edits.starts[edit] = start;
              found.first_parts[edit] = next_part;
            },
            [&](NormalPart part) { found.parts[next_part++] = part; },
            [&](int32_t end) { found.edits.ends[edit] = end; });
      },
      workspace);
  return found;
}

// The code points of the result. Without `changes`, those of the parts.
struct NormalRunes {
  const NormalPart* parts;
  const uint32_t* changes;

  WS_DEVICE uint32_t At(int32_t index) const {
    const uint32_t changed = changes == nullptr ? 0 : changes[index];
    return changed != 0 ? changed : parts[index].rune();
  }
};

// Gives each edit its text, and hands the pieces with unfinished chains to the CPU. Waits.
void EncodeStretches(const Stretches& stretches, const NormalRunes& runes, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const int32_t count = stretches.part_count;
  const PieceFinder pieces = batch.piece_finder();
  // The unsorted parts are done with.
  auto* offsets = reinterpret_cast<int32_t*>(stretches.parts);
  auto* unfinished = workspace.AllocateFilled<uint32_t>(pieces.count, 0);
  ForEachAsync(
      count,
      [=] WS_KERNEL(int32_t i) {
        const uint32_t rune = runes.At(i);
        offsets[i] = EncodedBytes(rune);
        if (rune != kUnfinishedChain) return;
        const int32_t edit = LastNotAbove(stretches.first_parts, 0, stretches.edits.count - 1, i);
        RaiseFlag(unfinished + pieces.PieceOf(stretches.edits.rows[edit]));
      },
      workspace);
  PrefixSumAsync(offsets, count, workspace);

  Column flags;
  workspace.DownloadAsync(unfinished, 0, pieces.count, flags);
  auto* text = workspace.Allocate<uint8_t>(workspace.ReadOne(offsets, count));
  for (int32_t p = 0; p < pieces.count && workspace.ok(); ++p) {
    Piece& piece = *batch.pieces()[p];
    if (Values<uint32_t>(flags)[p] != 0 && piece.live()) piece.outcome.fallback_reason = "long_row";
  }
  ForEachAsync(
      count, [=] WS_KERNEL(int32_t i) { EncodeRune(runes.At(i), text + offsets[i]); }, workspace);
  ForEachAsync(
      stretches.edits.count,
      [=] WS_KERNEL(int32_t edit) {
        const int32_t begin = offsets[stretches.first_parts[edit]];
        const int32_t end = offsets[stretches.first_parts[edit + 1]];
        stretches.edits.inserts[edit] = {text + begin, end - begin, 1};
      },
      workspace);
}

}  // namespace

void NormalStep::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  if (rows.bytes == 0) return;
  const NormalWork work = {rows, {workspace.Resident(table_)}, NotedBytes(rows.bytes, workspace)};
  if (!NoteCandidates(work, workspace)) {
    ClaimSameSize(batch);
    return;
  }
  const Stretches stretches = DecomposeNoted(work, batch.row_finder(), workspace);
  const SortedParts sorted = SortMarks(stretches.parts, stretches.part_count, workspace);
  const uint32_t* changes =
      Composes(kind_) ? ComposeAsync(sorted, {workspace.Resident(compositions_)}, workspace)
                      : nullptr;
  EncodeStretches(stretches, {sorted.parts, changes}, batch);
  SpliceRows(batch, stretches.edits.View());
}

}  // namespace warpstring
