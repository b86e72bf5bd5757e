#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/hash/window_hash.h"
#include "kernels/hash/window_select.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/output_plan.h"

namespace warpstring {
namespace {

// A thread hashes its first window whole and rolls through the others.
constexpr int32_t kWindowsPerThread = TileSize(16, 3);

// Hashes of the batch's aligned blocks of 1, 16, 256... bytes. A thread puts its first window
// together from the largest that fit, so a window of a megabyte costs it a hundred products rather
// than a million.
struct BlockHashes {
  static constexpr int kShift = TileSize(4, 2);  // From one level's block size to the next.
  static constexpr int kMaxLevels = 30 / kShift + 1;

  const uint8_t* data;
  int levels;
  const uint64_t* hashes[kMaxLevels];  // Level 0 is the data itself.
  Modulus::Factor base_to_size[kMaxLevels];

  // Appends the block at `position` to `hash`.
  WS_DEVICE uint64_t Append(const Modulus& modulus, uint64_t hash, int level,
                            int32_t position) const {
    return modulus.Add(
        modulus.Multiply(hash, base_to_size[level]),
        level == 0 ? modulus.Reduce(data[position]) : hashes[level][position >> (level * kShift)]);
  }

  WS_DEVICE uint64_t HashOf(const Modulus& modulus, int32_t begin, int32_t end) const {
    uint64_t hash = 0;
    while (begin < end) {
      int level = levels - 1;
      int32_t size = 1 << (level * kShift);
      for (; (begin & (size - 1)) != 0 || size > end - begin; size >>= kShift) --level;
      hash = Append(modulus, hash, level, begin);
      begin += size;
    }
    return hash;
  }
};

BlockHashes HashBlocksAsync(const RollingHash& hash, const DeviceRows& rows, Workspace& workspace) {
  constexpr int kShift = BlockHashes::kShift;
  const Modulus modulus = hash.modulus;
  BlockHashes blocks = {.data = rows.data, .levels = 1, .hashes = {}, .base_to_size = {hash.base}};
  // A level pays for its launch once a window spans several of its blocks.
  for (int64_t size = 1 << kShift; size * 4 <= Min(hash.window, rows.bytes); size <<= kShift) {
    const int below = blocks.levels - 1;
    const auto count = static_cast<int32_t>(rows.bytes / size);
    auto* hashes = workspace.Allocate<uint64_t>(count);
    ForEachAsync(
        count,
        [=] WS_KERNEL(int32_t block) {
          uint64_t value = 0;
          for (int32_t part = block << kShift; part < (block + 1) << kShift; ++part) {
            value = blocks.Append(modulus, value, below, part << (below * kShift));
          }
          hashes[block] = value;
        },
        workspace);
    blocks.hashes[blocks.levels] = hashes;
    blocks.base_to_size[blocks.levels++] = modulus.Power(hash.base.value, size);
  }
  return blocks;
}

// One thread's windows.
struct WindowRoller {
  RollingHash hash;
  DeviceRows rows;
  RowFinder finder;
  BlockHashes blocks;

  int32_t threads() const { return DivideUp(rows.bytes, kWindowsPerThread); }

  // Calls visit(row, row_begin, first, end) for each row where some of them start.
  template <typename Visit>
  WS_DEVICE void ForEachRow(int32_t thread, Visit visit) const {
    const int32_t begin = thread * kWindowsPerThread;
    const int32_t end = Min(begin + kWindowsPerThread, rows.bytes);
    finder.ForEachRowIn(begin, end, [&](int32_t row, int32_t row_begin, int32_t row_end) {
      const int32_t first = Max(begin, row_begin);
      const int32_t last = Min(end, row_begin + hash.WindowsIn(row_end - row_begin));
      if (first < last) visit(row, row_begin, first, last);
    });
  }

  // Calls visit(position, value).
  template <typename Visit>
  WS_DEVICE void Roll(int32_t first, int32_t end, Visit visit) const {
    uint64_t value = blocks.HashOf(hash.modulus, first, first + hash.window);
    for (int32_t at = first; at < end; ++at) {
      if (at > first) value = hash.Roll(value, rows.data + at - 1);
      visit(at, value);
    }
  }
};

WindowRoller MakeRollerAsync(const RollingHash& hash, DeviceBatch& batch) {
  return {hash, batch.rows(), batch.row_finder(),
          HashBlocksAsync(hash, batch.rows(), batch.workspace())};
}

// Each window's place in the result is known beforehand, so it is written straight there.
void ReportEveryWindow(const RollingHash& hash, DeviceBatch& batch) {
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  auto* offsets = workspace.Allocate<int32_t>(rows.count + 1);
  ForEachAsync(
      rows.count, [=] WS_KERNEL(int32_t row) { offsets[row] = hash.WindowsIn(rows.Size(row)); },
      workspace);
  PrefixSumAsync(offsets, rows.count, workspace);
  const WindowOutput output(batch, offsets);
  const WindowWriter writer = output.writer();
  const WindowRoller roller = MakeRollerAsync(hash, batch);
  ForEachAsync(
      roller.threads(),
      [=] WS_KERNEL(int32_t thread) {
        roller.ForEachRow(thread, [&](int32_t row, int32_t row_begin, int32_t first, int32_t end) {
          const OutputMap::Target target = writer.map.ForRow(row);
          if (target.dropped()) return;
          const int64_t row_item = offsets[row] - target.skipped;
          roller.Roll(first, end, [&](int32_t at, uint64_t value) {
            writer.Write(row_item + (at - row_begin), at - row_begin, value);
          });
        });
      },
      workspace);
  output.Finish();
}

}  // namespace

void PolynomialWindowsStage::RunCuda(DeviceBatch& batch) const {
  if (filter_.keeps_all()) return ReportEveryWindow(hash_, batch);
  const DeviceWindows windows = FindWindowsAsync(batch, hash_.window, kMaxBufferBytes, nullptr);
  const WindowRoller roller = MakeRollerAsync(hash_, batch);
  ForEachAsync(
      roller.threads(),
      [=] WS_KERNEL(int32_t thread) {
        roller.ForEachRow(thread, [&](int32_t, int32_t, int32_t first, int32_t end) {
          roller.Roll(first, end, [&](int32_t at, uint64_t value) { windows.values[at] = value; });
        });
      },
      batch.workspace());
  ReportWindows(batch, windows, filter_);
}

}  // namespace warpstring
