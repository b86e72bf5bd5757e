#include "kernels/device/bit_window.cuh"
#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/pipeline/row_index.h"
#include "kernels/pipeline/split_lines.h"

namespace warpstring {
namespace {

constexpr int32_t kChunkBytes = 64;

// The line endings in one chunk of text, a bit for each byte.
struct alignas(16) Endings {
  uint64_t feeds;
  uint64_t after_return;  // Those feeds that follow a CR.

  // Counts of rows and of bytes in endings share one number, so that one scan sums both.
  WS_DEVICE int64_t CountBelow(int end) const {
    const uint64_t mask = end == kChunkBytes ? ~uint64_t{0} : (uint64_t{1} << end) - 1;
    const int64_t rows = CountOnes(feeds & mask);
    return rows | (rows + CountOnes(after_return & mask)) << 32;
  }
};

WS_HOST_DEVICE int32_t RowsIn(int64_t counts) { return static_cast<int32_t>(counts); }
WS_HOST_DEVICE int32_t EndingBytesIn(int64_t counts) { return static_cast<int32_t>(counts >> 32); }

// Bit i says whether byte i of the word is `byte`.
WS_DEVICE uint32_t EqualBytes(uint32_t word, uint8_t byte) {
  constexpr uint32_t kLow = 0x7f7f7f7f;
  const uint32_t difference = word ^ (0x01010101U * byte);
  const uint32_t top_bits = ~(((difference & kLow) + kLow) | difference | kLow);
  return top_bits * 0x00204081U >> 28;
}

WS_DEVICE Endings FindEndings(const uint8_t* text, int32_t bytes, int32_t chunk) {
  constexpr int kVectors = kChunkBytes / Vector::kBytes;
  uint64_t feeds = 0;
  uint64_t returns = 0;
  WS_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const auto vector = LoadAligned<Vector>(text, chunk * kVectors + v);
    WS_UNROLL
    for (int w = 0; w < Vector::kWords; ++w) {
      feeds |= uint64_t{EqualBytes(vector.words[w], '\n')} << (16 * v + 4 * w);
      returns |= uint64_t{EqualBytes(vector.words[w], '\r')} << (16 * v + 4 * w);
    }
  }
  const int32_t begin = chunk * kChunkBytes;
  if (bytes - begin < kChunkBytes) feeds &= (uint64_t{1} << (bytes - begin)) - 1;
  const bool return_before = (feeds & 1) != 0 && begin > 0 && text[begin - 1] == '\r';
  return {feeds, feeds & (returns << 1 | (return_before ? 1 : 0))};
}

// Row r of the output lies skipped[r] bytes later in the text.
void GatherRowsAsync(const uint8_t* text, int32_t text_bytes, const int32_t* skipped,
                     const DeviceRows& rows, const RowFinder& finder, uint8_t* data,
                     Workspace& workspace) {
  ForEachAsync(
      rows.vectors(),
      [=] WS_KERNEL(int32_t vector) {
        const int32_t begin = vector * Vector::kBytes;
        BitWindow window = {};
        finder.ForEachRowIn(begin, Min(begin + Vector::kBytes, rows.bytes),
                            [&](int32_t row, int32_t row_begin, int32_t /*row_end*/) {
                              const int64_t source = int64_t{begin + skipped[row]} * 8;
                              window.Take(BitWindow::Load(text, text_bytes, source),
                                          Max(row_begin - begin, 0) * 8, BitWindow::kBits);
                            });
        StoreAligned(data, vector, window.ToVector());
      },
      workspace);
}

}  // namespace

UploadedRows SplitLines(const uint8_t* text, const std::vector<int32_t>& starts,
                        Workspace& workspace) {
  const int32_t bytes = starts.back();
  const int32_t chunks = bytes / kChunkBytes + 1;  // The end of the text lies in a chunk too.
  auto* endings = workspace.Allocate<Endings>(chunks);
  auto* before = workspace.Allocate<int64_t>(chunks + 1);
  ForEachAsync(
      chunks,
      [=] WS_KERNEL(int32_t chunk) {
        const Endings found = FindEndings(text, bytes, chunk);
        endings[chunk] = found;
        before[chunk] = found.CountBelow(kChunkBytes);
      },
      workspace);
  PrefixSumAsync(before, chunks, workspace);

  const auto edges = static_cast<int32_t>(starts.size());
  auto* at_edges = workspace.Upload(std::vector<int64_t>(starts.begin(), starts.end()));
  ForEachAsync(
      edges,
      [=] WS_KERNEL(int32_t edge) {
        const int64_t chunk = at_edges[edge] / kChunkBytes;
        at_edges[edge] = before[chunk] + endings[chunk].CountBelow(at_edges[edge] % kChunkBytes);
      },
      workspace);
  UploadedRows split;
  for (const int64_t counts : workspace.Read(at_edges, 0, edges)) {
    split.piece_bytes.push_back(starts[split.piece_rows.size()] - EndingBytesIn(counts));
    split.piece_rows.push_back(RowsIn(counts));
  }

  const int32_t count = split.piece_rows.back();
  auto* offsets = workspace.Allocate<int32_t>(count + 1);
  auto* skipped = workspace.Allocate<int32_t>(count + 1);
  ForEachAsync(
      chunks,
      [=] WS_KERNEL(int32_t chunk) {
        if (chunk == 0) offsets[0] = skipped[0] = 0;
        const Endings found = endings[chunk];
        int32_t row = RowsIn(before[chunk]);
        int32_t dropped = EndingBytesIn(before[chunk]);
        for (uint64_t feeds = found.feeds; feeds != 0; feeds &= feeds - 1) {
          const int bit = LowestOne(feeds);
          dropped += 1 + static_cast<int32_t>(found.after_return >> bit & 1);
          offsets[++row] = chunk * kChunkBytes + bit + 1 - dropped;
          skipped[row] = dropped;
        }
      },
      workspace);

  auto* data = workspace.Allocate<uint8_t>(split.piece_bytes.back());
  split.rows = {data, offsets, count, split.piece_bytes.back()};
  split.finder = BuildRowFinderAsync(split.rows, workspace);
  GatherRowsAsync(text, bytes, skipped, split.rows, split.finder, data, workspace);
  return split;
}

}  // namespace warpstring
