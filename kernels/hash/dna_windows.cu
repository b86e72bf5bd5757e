#include "kernels/device/launch.cuh"
#include "kernels/hash/overlapping_bytes.cuh"
#include "kernels/hash/position_bits.h"
#include "kernels/hash/window_hash.h"
#include "kernels/hash/window_select.h"

namespace warpstring {
namespace {

// The batch in upper case, and its reverse complement. Both forms of any k-mer then lie ready.
struct Strands {
  int32_t bytes;  // Of each: whole words of the bitmap.
  uint8_t* forward;
  uint8_t* reverse;
  uint32_t* not_bases;

  WS_DEVICE void FillWord(const uint8_t* data, int32_t word) const {
    uint32_t others = 0;
    WS_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int32_t index = 2 * word + half;
      auto upper = LoadAligned<Vector>(data, index);
      Vector mirrored;
      WS_UNROLL
      for (int i = 0; i < Vector::kWords; ++i) {
        upper.words[i] = DnaHash::Upper(upper.words[i]);
        mirrored.words[Vector::kWords - 1 - i] = SwapBytes(DnaHash::Complement(upper.words[i]));
      }
      WS_UNROLL
      for (int i = 0; i < Vector::kBytes; ++i) {
        if (!DnaHash::IsBase(upper.Byte(i))) others |= 1U << (half * Vector::kBytes + i);
      }
      StoreAligned(forward, index, upper);
      StoreAligned(reverse, bytes / Vector::kBytes - 1 - index, mirrored);
    }
    not_bases[word] = others;
  }
};

// A kWindow other than 0 repeats the hash's window as a constant, which removes its loops.
template <int32_t kWindow>
void HashKmersAsync(const DnaHash& any_hash, const Strands& strands, const DeviceWindows& windows,
                    Workspace& workspace) {
  // A launch hashes this many bytes of k-mers, in a millisecond or two.
  constexpr int32_t kBytesPerLaunch = TileSize(1 << 30, 1 << 16);
  const int32_t per_launch = kBytesPerLaunch / Max(any_hash.window, Vector::kBytes);
  for (int32_t first = 0; first < strands.bytes; first += per_launch) {
    ForEachAsync(
        Min(per_launch, strands.bytes - first),
        [=] WS_KERNEL(int32_t index) {
          const DnaHash hash = {kWindow != 0 ? kWindow : any_hash.window, any_hash.seed};
          const int32_t at = first + index;
          if (!position_bits::Has(windows.present, at)) return;
          const OverlappingBytes forward(strands.forward, at, hash.window);
          const OverlappingBytes reverse(strands.reverse, strands.bytes - at - hash.window,
                                         hash.window);
          const OverlappingBytes lesser =
              hash.ReverseIsLesser(forward, reverse) ? reverse : forward;
          windows.values[at] = hash.Of(lesser);
        },
        workspace);
  }
}

}  // namespace

void DnaWindowsStage::RunCuda(DeviceBatch& batch) const {
  limit_.Enforce(batch);
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  const DnaHash hash = hash_;
  const int32_t words = position_bits::WordsFor(rows.bytes);
  const int32_t padded = words * position_bits::kPerWord;
  const Strands strands = {padded, workspace.Allocate<uint8_t>(padded),
                           workspace.Allocate<uint8_t>(padded),
                           workspace.Allocate<uint32_t>(words)};
  ForEachAsync(
      words, [=] WS_KERNEL(int32_t word) { strands.FillWord(rows.data, word); }, workspace);

  const DeviceWindows windows =
      FindWindowsAsync(batch, hash.window, limit_.max_bytes(), strands.not_bases);
  // The three sizes that sourmash's databases use.
  const auto hash_kmers = hash.window == 21   ? &HashKmersAsync<21>
                          : hash.window == 31 ? &HashKmersAsync<31>
                          : hash.window == 51 ? &HashKmersAsync<51>
                                              : &HashKmersAsync<0>;
  hash_kmers(hash, strands, windows, workspace);
  ReportWindows(batch, windows, filter_);
}

}  // namespace warpstring
