#include <vector>

#include "kernels/device/primitives.h"
#include "kernels/text/case_step.h"
#include "kernels/text/device_characters.cuh"

namespace warpstring {
namespace {

// What the first pass has left for later ones.
enum CaseFlag : uint8_t { kAnyResized, kAnyFarSigma, kCaseFlags };

// The characters that a sigma looks at on each side in the first pass.
constexpr int32_t kSigmaReach = TileSize(16, 2);

struct CaseWork {
  DeviceRows rows;
  RowFinder finder;
  CaseTable table;
  NotedBytes noted;
  uint8_t* out;
};

WS_DEVICE uint32_t FlipLettersOfWord(uint32_t word, uint32_t first_letter) {
  const uint32_t low = word & 0x7f7f7f7f;
  const uint32_t from_first = low + (0x80 - first_letter) * 0x01010101;
  const uint32_t past_last = low + (0x80 - first_letter - 26) * 0x01010101;
  return word ^ (from_first & ~past_last & ~word & 0x80808080) >> 2;
}

// XORs three bytes into the vector from byte `first`, as far as they lie within it.
WS_DEVICE void FlipBytesOfVector(Vector& vector, int32_t first, uint32_t flips) {
  const uint64_t shifted = uint64_t{flips} << (8 * (first & 3));
  const int32_t word = first >> 2;
  WS_UNROLL
  for (int i = 0; i < Vector::kWords; ++i) {
    vector.words[i] ^= i == word       ? static_cast<uint32_t>(shifted)
                       : i == word + 1 ? static_cast<uint32_t>(shifted >> 32)
                                       : 0;
  }
}

enum class SigmaForm : uint8_t { kMedial, kFinal, kUnknown };

WS_DEVICE SigmaForm FormFromNeighbours(const CaseWork& work, const RisingRow& row, int32_t sigma) {
  const uint8_t* text = work.rows.data + row.begin;
  int32_t at = sigma - row.begin - 1;
  const Casing before = work.table.Nearest(text, row.size(), at, -1, kSigmaReach);
  if (before == Casing::kUncased) return SigmaForm::kMedial;
  at = sigma - row.begin + 2;
  const Casing after = work.table.Nearest(text, row.size(), at, 1, kSigmaReach);
  if (after == Casing::kCased) return SigmaForm::kMedial;
  return before == Casing::kCased && after == Casing::kUncased ? SigmaForm::kFinal
                                                               : SigmaForm::kUnknown;
}

// Changes the vector's share of each character above ASCII, also of one that starts before it.
// Returns the bits of those that start in it and need more.
WS_DEVICE uint32_t FlipCharacters(const CaseWork& work, int32_t index, Vector& vector,
                                  uint32_t* flags) {
  const DeviceRows& rows = work.rows;
  const int32_t begin = index * Vector::kBytes;
  // Bit 0 stands for this position.
  const int32_t origin = begin - 4;
  uint32_t leads = LeadsOfVector(vector, rows.bytes - begin) << 4;
  if (index > 0 && IsContinuation(vector.Byte(0))) {
    const uint32_t earlier = LeadsOfWord(LoadAligned<uint32_t>(rows.data, origin / 4));
    leads |= earlier >= 8 ? 8 : earlier >= 4 ? 4 : earlier & 2;
  }
  if (leads == 0) return 0;

  uint32_t noted = 0;
  RisingRow row = RisingRow::At(work.finder, origin + LowestOne(leads));
  for (; leads != 0; leads &= leads - 1) {
    const int bit = LowestOne(leads);
    const int32_t at = origin + bit;
    row.MoveTo(work.finder, at);
    const Utf8Sequence sequence = DecodeUtf8(rows.data + at, row.end - at);
    const CaseEntry entry = work.table.At(sequence.rune);
    uint32_t flips = entry.value();
    if (entry.resized()) {
      flips = 0;
      noted |= 1U << bit;
      RaiseFlag(flags + kAnyResized);
    } else if (entry.sigma()) {
      const SigmaForm form = FormFromNeighbours(work, row, at);
      if (form == SigmaForm::kFinal) flips ^= uint32_t{kFinalSigmaBit} << 16;
      if (form == SigmaForm::kUnknown) {
        noted |= 1U << bit;
        RaiseFlag(flags + kAnyFarSigma);
      }
    }
    FlipBytesOfVector(vector, at + sequence.bytes - 3 - begin, flips);
  }
  return noted >> 4;
}

void FlipAllAsync(const CaseWork& work, uint32_t first_letter, uint32_t* flags,
                  Workspace& workspace) {
  ForEachAsync(
      work.rows.vectors(),
      [=] WS_KERNEL(int32_t index) {
        auto vector = LoadAligned<Vector>(work.rows.data, index);
        WS_UNROLL
        for (uint32_t& word : vector.words) word = FlipLettersOfWord(word, first_letter);
        const uint32_t noted =
            IsAsciiVector(vector) ? 0 : FlipCharacters(work, index, vector, flags);
        work.noted.SetVector(index, noted);
        StoreAligned(work.out, index, vector);
      },
      workspace);
}

// For each vector, how many before it have a byte of a character that is not ignorable.
int32_t* CountSolidVectorsAsync(const CaseWork& work, Workspace& workspace) {
  auto* solid = workspace.Allocate<int32_t>(work.rows.vectors() + 1);
  ForEachAsync(
      work.rows.vectors(),
      [=] WS_KERNEL(int32_t index) {
        int32_t at = index * Vector::kBytes;
        const int32_t end = Min(at + Vector::kBytes, work.rows.bytes);
        RisingRow row = RisingRow::At(work.finder, at);
        Casing casing = Casing::kIgnorable;
        while (at < end && casing == Casing::kIgnorable) {
          row.MoveTo(work.finder, at);
          int32_t in_row = at - row.begin;
          casing = work.table.Nearest(work.rows.data + row.begin, row.size(), in_row, 1, 1);
          at = row.begin + in_row;
        }
        solid[index] = casing != Casing::kIgnorable;
      },
      workspace);
  PrefixSumAsync(solid, work.rows.vectors(), workspace);
  return solid;
}

// CaseTable::Nearest at any distance. Binary searches leap over the vectors that are not solid.
WS_DEVICE Casing FarCasing(const CaseWork& work, const int32_t* solid, const RisingRow& row,
                           int32_t position, int direction) {
  const int32_t vectors = work.rows.vectors();
  while (true) {
    int32_t at = position - row.begin;
    const Casing casing =
        work.table.Nearest(work.rows.data + row.begin, row.size(), at, direction, Vector::kBytes);
    if (casing != Casing::kIgnorable) return casing;
    if (at < 0 || at >= row.size()) return Casing::kUncased;
    position = row.begin + at;
    const int32_t here = position / Vector::kBytes;
    if (direction < 0) {
      const int32_t after_solid = FirstNotBelow(solid, 0, here + 1, solid[here + 1]);
      position = Min(position, after_solid * Vector::kBytes - 1);
    } else {
      position = Max(position, LastNotAbove(solid, here, vectors, solid[here]) * Vector::kBytes);
    }
  }
}

// Settles the sigmas among long runs of ignorable characters, and clears their notes.
void SettleFarSigmasAsync(const CaseWork& work, Workspace& workspace) {
  const int32_t* solid = CountSolidVectorsAsync(work, workspace);
  ForEachAsync(
      work.noted.words(),
      [=] WS_KERNEL(int32_t word) {
        work.noted.ForEachIn(word, work.finder, [&](int32_t at, const RisingRow& row) {
          if (!work.table.At(DecodeUtf8(work.rows.data + at, row.end - at).rune).sigma()) return;
          work.noted.Clear(at);
          if (FarCasing(work, solid, row, at - 1, -1) == Casing::kCased &&
              FarCasing(work, solid, row, at + 2, 1) != Casing::kCased) {
            work.out[at + 1] ^= kFinalSigmaBit;
          }
        });
      },
      workspace);
}

// An edit for each noted character, whose new text lies in the table. Waits.
DeviceEdits ListResized(const CaseWork& work, Workspace& workspace) {
  const int32_t words = work.noted.words();
  auto* firsts = workspace.Allocate<int32_t>(words + 1);
  ForEachAsync(
      words, [=] WS_KERNEL(int32_t word) { firsts[word] = CountOnes(work.noted.Word(word)); },
      workspace);
  PrefixSumAsync(firsts, words, workspace);
  const EditArrays edits(workspace.ReadOne(firsts, words), workspace);
  // A word may have 32 edits, whose stores would scatter, so it only passes on their positions.
  ForEachAsync(
      words,
      [=] WS_KERNEL(int32_t word) {
        int32_t edit = firsts[word];
        for (uint64_t bits = work.noted.Word(word); bits != 0; bits &= bits - 1) {
          edits.starts[edit++] = word * NotedBytes::kWordBytes + LowestOne(bits);
        }
      },
      workspace);
  ForEachAsync(
      edits.count,
      [=] WS_KERNEL(int32_t edit) {
        const int32_t at = edits.starts[edit];
        const RisingRow row = RisingRow::At(work.finder, at);
        const Utf8Sequence sequence = DecodeUtf8(work.rows.data + at, row.end - at);
        const CaseEntry entry = work.table.At(sequence.rune);
        edits.rows[edit] = row.index;
        edits.starts[edit] = at - row.begin;
        edits.ends[edit] = at - row.begin + sequence.bytes;
        edits.inserts[edit] = {work.table.Text(entry), work.table.TextBytes(entry), 1};
      },
      workspace);
  return edits.View();
}

}  // namespace

void CaseStep::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  if (rows.bytes == 0) return;
  const CaseWork work = {rows,
                         batch.row_finder(),
                         {workspace.Resident(table_)},
                         NotedBytes(rows.bytes, workspace),
                         batch.AllocateData(rows.bytes)};
  auto* flags = workspace.AllocateFilled<uint32_t>(kCaseFlags, 0);
  FlipAllAsync(work, first_letter(), flags, workspace);
  batch.CommitData();

  const std::vector<uint32_t> raised = workspace.Read(flags, 0, kCaseFlags);
  if (raised[kAnyFarSigma] != 0) SettleFarSigmasAsync(work, workspace);
  if (raised[kAnyResized] != 0) {
    SpliceRows(batch, ListResized(work, workspace));
  } else {
    ClaimSameSize(batch);
  }
}

}  // namespace warpstring
