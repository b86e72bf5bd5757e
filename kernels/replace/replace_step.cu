#include <limits>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/hash/digests.cuh"
#include "kernels/hash/handover.cuh"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/splice.cuh"
#include "kernels/replace/replace_step.h"

namespace warpstring {
namespace {

constexpr int32_t kTileBytes = TileSize(64, Vector::kBytes);
constexpr int32_t kMaxExtraBytes = 3;
// Each takes at least two of SHA-256's blocks, and a launch should be short.
constexpr int32_t kPseudonymsPerLaunch = TileSize(1 << 22, 5);
// Over kMaxBufferBytes, so a rewrite that is cut to this size still gets no room.
constexpr int64_t kSaturatedRewriteBytes = std::numeric_limits<int32_t>::max();

// Counts the characters of any range of a batch by reading at most about two tiles.
struct CharacterCounter {
  const uint8_t* data = nullptr;
  const int32_t* extra_before = nullptr;  // ExtraBytes of all earlier tiles.

  WS_HOST_DEVICE int32_t Count(int32_t begin, int32_t end) const {
    // A tile counts only if its last character cannot reach past the range.
    const int32_t first = DivideUp(begin, int32_t{kTileBytes});
    const int32_t last = Max(end - kMaxExtraBytes, 0) / kTileBytes;
    if (first >= last) return end - begin - ExtraBytes(data, begin, end, end);
    return end - begin - ExtraBytes(data, begin, first * kTileBytes, end) -
           (extra_before[last] - extra_before[first]) -
           ExtraBytes(data, last * kTileBytes, end, end);
  }
};

CharacterCounter BuildCounterAsync(const DeviceRows& rows, Workspace& workspace) {
  const int32_t tiles = rows.bytes / kTileBytes;
  auto* extra = workspace.Allocate<int32_t>(tiles + 1);
  ForEachAsync(
      tiles,
      [=] WS_KERNEL(int32_t tile) {
        const int32_t begin = tile * kTileBytes;
        uint32_t bits = 0;
        WS_UNROLL
        for (int32_t i = 0; i < kTileBytes / Vector::kBytes; ++i) {
          const auto in = LoadAligned<Vector>(rows.data + begin, i);
          bits |= in.words[0] | in.words[1] | in.words[2] | in.words[3];
        }
        const bool ascii = (bits & 0x80808080) == 0;
        extra[tile] = ascii ? 0 : ExtraBytes(rows.data, begin, begin + kTileBytes, rows.bytes);
      },
      workspace);
  PrefixSumAsync(extra, tiles, workspace);
  return {rows.data, extra};
}

// The matches of a batch, with all that their replacements are made from.
struct Replaceable {
  DeviceRows rows;
  DeviceMatches matches;
  int32_t groups;
  Recipes recipes;

  WS_HOST_DEVICE const Recipe& RecipeOf(int32_t m) const { return recipes.For(matches.ids[m]); }
  WS_HOST_DEVICE int32_t RowBegin(int32_t m) const { return rows.offsets[matches.rows[m]]; }

  WS_HOST_DEVICE GroupSpan Group(int32_t m, int32_t number) const {
    if (number == 0) return {matches.starts[m], matches.ends[m]};
    const int64_t at = int64_t{m} * groups + number - 1;
    return {matches.group_starts[at], matches.group_ends[at]};
  }

  template <typename Visit>
  WS_HOST_DEVICE void ForEachRewritePart(int32_t m, const Visit& visit) const {
    recipes.ForEachPart(
        RecipeOf(m), rows.data + RowBegin(m), [&](int32_t number) { return Group(m, number); },
        visit);
  }

  // Rewrites and pseudonyms get only their size, and are composed as they are written.
  WS_HOST_DEVICE Insert InsertFor(int32_t m, GroupSpan old, const CharacterCounter& counter) const {
    const Recipe& recipe = RecipeOf(m);
    if (recipe.kind == ReplacementKind::kPseudonym) {
      return {nullptr, recipe.text_bytes + recipe.hex_digits, 1};
    }
    if (recipe.kind == ReplacementKind::kRewrite) {
      int64_t bytes = 0;
      ForEachRewritePart(m, [&](const uint8_t* /*part*/, int32_t size) {
        bytes += size;
        return true;
      });
      return {nullptr, static_cast<int32_t>(Min(bytes, kSaturatedRewriteBytes)), 1};
    }
    return {recipes.TextOf(recipe), recipe.text_bytes,
            recipe.kind == ReplacementKind::kMask
                ? counter.Count(RowBegin(m) + old.start, RowBegin(m) + old.end)
                : 1};
  }
};

// One edit for each match. That of a group which took no part changes nothing.
DeviceEdits ChooseEditsAsync(const Replaceable& found, const CharacterCounter& counter,
                             Workspace& workspace) {
  const DeviceMatches& matches = found.matches;
  auto* inserts = workspace.Allocate<Insert>(matches.count);
  const bool narrows = found.groups > 0;
  int32_t* starts = narrows ? workspace.Allocate<int32_t>(matches.count) : matches.starts;
  int32_t* ends = narrows ? workspace.Allocate<int32_t>(matches.count) : matches.ends;
  ForEachAsync(
      matches.count,
      [=] WS_KERNEL(int32_t m) {
        const GroupSpan old = found.Group(m, found.RecipeOf(m).group);
        const bool absent = old.start == GroupSpan::kAbsent;
        inserts[m] = absent ? Insert{} : found.InsertFor(m, old, counter);
        if (!narrows) return;
        starts[m] = absent ? found.matches.starts[m] : old.start;
        ends[m] = absent ? found.matches.starts[m] : old.end;
      },
      workspace);
  return {matches.rows, starts, ends, inserts, matches.count};
}

// A digest for each match that gets a pseudonym. Waits if one may be too long for a thread.
const digests::Sha256Digest* HashMatches(const Replaceable& found, DeviceBatch& batch) {
  const int32_t count = found.matches.count;
  auto* hashes = batch.workspace().Allocate<digests::Sha256Digest>(count);
  const Handover handover(batch, found.rows.bytes > kMaxDeviceHashRowBytes);
  for (int32_t first = 0, turn = 0; first < count; first += turn) {
    turn = Min(count - first, kPseudonymsPerLaunch);
    ForEachAsync(
        turn,
        [=] WS_KERNEL(int32_t index) {
          const int32_t m = first + index;
          const Recipe& recipe = found.RecipeOf(m);
          const GroupSpan old = found.Group(m, recipe.group);
          if (recipe.kind != ReplacementKind::kPseudonym || old.start == GroupSpan::kAbsent) return;
          const DeviceBytes bytes = {found.rows.data, found.RowBegin(m) + old.start,
                                     old.end - old.start};
          if (bytes.size > kMaxDeviceHashRowBytes) return handover.Ask(found.matches.rows[m]);
          hashes[m] = digests::HmacSha256(found.recipes.keys[recipe.first], bytes);
        },
        batch.workspace());
  }
  handover.Settle(batch);
  return hashes;
}

// Makes any few bytes of a rewrite or a pseudonym, as SpliceComposedRows asks.
struct InsertComposer {
  Replaceable found;
  const digests::Sha256Digest* hashes;

  WS_HOST_DEVICE uint64_t operator()(int32_t m, int32_t from, int32_t count) const {
    const Recipe& recipe = found.RecipeOf(m);
    uint64_t word = 0;
    int32_t done = 0;
    const auto take = [&](const uint8_t* part, int32_t size) {
      for (; from < size && done < count; ++from, ++done)
        word |= uint64_t{part[from]} << (8 * done);
      from -= size;
      return done < count;
    };
    if (recipe.kind == ReplacementKind::kRewrite) {
      found.ForEachRewritePart(m, take);
      return word;
    }
    take(found.recipes.TextOf(recipe), recipe.text_bytes);
    for (; done < count; ++from, ++done) {
      word |= uint64_t{HexDigitOf(reinterpret_cast<const uint8_t*>(hashes + m), from)}
              << (8 * done);
    }
    return word;
  }
};

}  // namespace

void ReplaceStep::RunCuda(DeviceBatch& batch) const {
  Workspace& workspace = batch.workspace();
  const DeviceMatches matches = matcher_->FindCuda(batch, groups_);
  if (!workspace.ok()) return;
  if (matches.count == 0) {
    const std::vector<int32_t>& starts = batch.piece_bytes();
    for (size_t p = 0; p < batch.pieces().size(); ++p) {
      batch.pieces()[p]->ClaimForStep(batch.step(), starts[p + 1] - starts[p]);
    }
    return;
  }
  const uint32_t* table =
      book_.small() ? workspace.Upload(*book_.table()) : workspace.Resident(book_.table());
  if (!workspace.ok()) return;
  const Replaceable found = {batch.rows(), matches, groups_, book_.View(table)};
  const CharacterCounter counter = book_.Has(ReplacementKind::kMask)
                                       ? BuildCounterAsync(batch.rows(), workspace)
                                       : CharacterCounter();
  const DeviceEdits edits = ChooseEditsAsync(found, counter, workspace);
  if (book_.Has(ReplacementKind::kPseudonym)) {
    SpliceComposedRows(batch, edits, InsertComposer{found, HashMatches(found, batch)});
  } else if (book_.Has(ReplacementKind::kRewrite)) {
    SpliceComposedRows(batch, edits, InsertComposer{found, nullptr});
  } else {
    SpliceRows(batch, edits);
  }
}

}  // namespace warpstring
