#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/hash/hash.h"
#include "kernels/hash/position_bits.h"
#include "kernels/hash/window_select.h"

namespace warpstring {
namespace {

namespace bits = position_bits;

// Which of a word's positions have a bit of `skipped` among the `window` from there on.
WS_DEVICE uint32_t SpoiltWindows(const uint32_t* skipped, int32_t words, int32_t word,
                                 int32_t window) {
  uint32_t spoilt = skipped[word];
  const int32_t reach = Min(window, bits::kPerWord);
  for (int32_t covered = 1; covered < reach; covered *= 2) {
    spoilt |= spoilt >> Min(covered, reach - covered);
  }
  const int32_t last = Min(word + DivideUp(window - 1, bits::kPerWord), words - 1);
  for (int32_t later = word + 1; later <= last; ++later) {
    if (skipped[later] == 0) continue;
    const int32_t first = (later - word) * bits::kPerWord + LowestOne(skipped[later]);
    return spoilt | ~bits::Below(first - window + 1);
  }
  return spoilt;
}

const uint8_t* FlagUpToAsync(const DeviceWindows& windows, uint64_t max_hash,
                             Workspace& workspace) {
  auto* flags = workspace.Allocate<uint8_t>(windows.words * bits::kPerWord);
  ForEachAsync(
      windows.words * (bits::kPerWord / 4),
      [=] WS_KERNEL(int32_t thread) {
        uint32_t four = 0;
        WS_UNROLL
        for (int i = 0; i < 4; ++i) {
          const int32_t at = 4 * thread + i;
          const bool low = windows.values[at] <= max_hash;
          if (low && bits::Has(windows.present, at)) four |= 1U << (8 * i);
        }
        StoreAligned(flags, thread, four);
      },
      workspace);
  return flags;
}

WS_DEVICE uint32_t PackFlags(const uint8_t* flags, int32_t word) {
  uint32_t packed = 0;
  WS_UNROLL
  for (int half = 0; half < 2; ++half) {
    const auto vector = LoadAligned<Vector>(flags, 2 * word + half);
    WS_UNROLL
    for (int i = 0; i < Vector::kWords; ++i) {
      // The product gathers the four bytes' lowest bits at its top.
      packed |= (vector.words[i] * 0x10204080U >> 28) << (16 * half + 4 * i);
    }
  }
  return packed;
}

struct KeptWindows {
  uint32_t* bitmap;
  int32_t* sums;  // Of the words before each.

  WS_DEVICE int32_t Before(int32_t at) const {
    const int32_t word = bits::WordOf(at);
    return sums[word] + CountOnes(bitmap[word] & bits::Below(bits::BitOf(at)));
  }
};

KeptWindows ChooseWindowsAsync(const DeviceWindows& windows, const WindowFilter& filter,
                               Workspace& workspace) {
  const uint8_t* flags = filter.keeps_all() ? nullptr
                         : filter.span > 1  ? FlagMinimizersAsync(windows, filter.span, workspace)
                                            : FlagUpToAsync(windows, filter.max_hash, workspace);
  const KeptWindows kept = {windows.present, workspace.Allocate<int32_t>(windows.words + 1)};
  ForEachAsync(
      windows.words,
      [=] WS_KERNEL(int32_t word) {
        if (flags != nullptr) kept.bitmap[word] = PackFlags(flags, word);
        kept.sums[word] = CountOnes(kept.bitmap[word]);
      },
      workspace);
  PrefixSumAsync(kept.sums, windows.words, workspace);
  return kept;
}

OutputPlan PlanWindows(DeviceBatch& batch, const std::vector<int32_t>& starts) {
  batch.ChargePerRow(sizeof(uint32_t));
  return {batch, {starts.begin(), starts.end()}, WindowHashStage::kBytesPerWindow};
}

}  // namespace

DeviceWindows FindWindowsAsync(DeviceBatch& batch, int32_t window_bytes, int32_t max_row_bytes,
                               const uint32_t* skipped) {
  Workspace& workspace = batch.workspace();
  const int32_t bytes = batch.rows().bytes;
  const int32_t words = bits::WordsFor(bytes);
  const int32_t window = Min(window_bytes, bytes + 1);  // So that no sum overflows.
  const RowFinder finder = batch.row_finder();
  const DeviceWindows windows = {words, workspace.Allocate<uint32_t>(words),
                                 workspace.Allocate<uint32_t>(words),
                                 workspace.Allocate<uint64_t>((words + 1) * bits::kPerWord)};
  ForEachAsync(
      words,
      [=] WS_KERNEL(int32_t word) {
        const int32_t begin = word * bits::kPerWord;
        uint32_t present = 0;
        uint32_t joined = 0;  // Two windows are neighbours where one a byte longer would fit.
        const auto add_row = [&](int32_t /*row*/, int32_t row_begin, int32_t row_end) {
          if (row_end - row_begin > max_row_bytes) return;
          const uint32_t from_begin = ~bits::Below(row_begin - begin);
          present |= from_begin & bits::Below(row_end - begin - window + 1);
          joined |= from_begin & bits::Below(row_end - begin - window);
        };
        if (begin < bytes) finder.ForEachRowIn(begin, Min(begin + bits::kPerWord, bytes), add_row);
        if (skipped != nullptr) {
          present &= ~SpoiltWindows(skipped, words, word, window);
          joined &= ~SpoiltWindows(skipped, words, word, window + 1);
        }
        windows.present[word] = present;
        windows.joined[word] = joined;
      },
      workspace);
  return windows;
}

void ReportWindows(DeviceBatch& batch, const DeviceWindows& windows, const WindowFilter& filter) {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  const KeptWindows kept = ChooseWindowsAsync(windows, filter, workspace);
  auto* offsets = workspace.Allocate<int32_t>(rows.count + 1);
  ForEachAsync(
      rows.count + 1, [=] WS_KERNEL(int32_t row) { offsets[row] = kept.Before(rows.offsets[row]); },
      workspace);
  const WindowOutput output(batch, offsets);
  const WindowWriter writer = output.writer();
  const RowFinder finder = batch.row_finder();
  // Few windows are kept as a rule, and a thread for each position would mostly find none.
  const int32_t per_thread = filter.keeps_all() ? 1 : 8;
  ForEachAsync(
      DivideUp(rows.bytes, per_thread),
      [=] WS_KERNEL(int32_t thread) {
        const int32_t begin = thread * per_thread;
        uint32_t mine =
            kept.bitmap[bits::WordOf(begin)] >> bits::BitOf(begin) & bits::Below(per_thread);
        if (mine == 0) return;
        int32_t item = kept.Before(begin);
        int32_t row_begin = 0;
        int32_t row_end = 0;
        OutputMap::Target target = {};
        for (; mine != 0; mine &= mine - 1, ++item) {
          const int32_t at = begin + LowestOne(mine);
          const uint64_t value = windows.values[at];
          if (at >= row_end) {
            const int32_t row = finder.RowAt(at);
            row_begin = rows.offsets[row];
            row_end = rows.offsets[row + 1];
            target = writer.map.ForRow(row);
          }
          if (!target.dropped()) writer.Write(item - target.skipped, at - row_begin, value);
        }
      },
      workspace);
  output.Finish();
}

WindowOutput::WindowOutput(DeviceBatch& batch, const int32_t* offsets)
    : batch_(batch),
      offsets_(offsets),
      starts_(batch.ReadAtPieces(offsets)),
      plan_(PlanWindows(batch, starts_)),
      writer_{plan_.map(), plan_.Allocate<uint32_t>(), plan_.Allocate<uint64_t>()} {}

void WindowOutput::Finish() const {
  batch_.BeginDownload();
  batch_.DownloadOffsetsAsync(offsets_, starts_, kWindowRowOffsets);
  plan_.DownloadAsync(writer_.positions, kWindowPositions);
  plan_.DownloadAsync(writer_.values, kWindowValues);
  batch_.Finish();
}

}  // namespace warpstring
