#pragma once

#include <cstdint>

#include "kernels/hash/modular.h"
#include "kernels/hash/murmur3.h"
#include "kernels/hash/row_limit.h"
#include "kernels/pipeline/stage.h"

namespace warpstring {

// The Rabin-Karp hash of windows of one size.
struct RollingHash {
  int32_t window;
  Modulus modulus;
  Modulus::Factor base;
  Modulus::Factor base_to_window;

  WS_HOST_DEVICE int32_t WindowsIn(int32_t row_bytes) const {
    return Max(row_bytes - window + 1, 0);
  }

  WS_HOST_DEVICE uint64_t Append(uint64_t hash, uint8_t byte) const {
    return modulus.Add(modulus.Multiply(hash, base), modulus.Reduce(byte));
  }

  // From the hash of the window at `bytes` to that of the next.
  WS_HOST_DEVICE uint64_t Roll(uint64_t hash, const uint8_t* bytes) const {
    return modulus.Subtract(Append(hash, bytes[window]),
                            modulus.Multiply(bytes[0], base_to_window));
  }
};

// sourmash's hash of k-mers of one size.
struct DnaHash {
  int32_t window;
  uint32_t seed;

  // These two work on each byte of a word, and are right for the four bases.
  static WS_HOST_DEVICE uint32_t Upper(uint32_t bases) { return bases & 0xdfdfdfdf; }
  static WS_HOST_DEVICE uint32_t Complement(uint32_t upper) {
    // Bit 1 is set in C and G, which differ by 0x04. A and T differ by 0x15.
    return upper ^ 0x15151515 ^ (upper >> 1 & 0x01010101) * 0x11;
  }

  static WS_HOST_DEVICE bool IsBase(uint8_t upper) {
    constexpr uint32_t kLetters =
        1 << ('A' - '@') | 1 << ('C' - '@') | 1 << ('G' - '@') | 1 << ('T' - '@');
    return (upper & 0xe0) == '@' && (kLetters >> (upper & 31) & 1) != 0;
  }

  // Takes a k-mer in upper case and its reverse complement, each with three more bytes to read.
  // Those decide only between equals.
  template <typename Bytes>
  WS_HOST_DEVICE bool ReverseIsLesser(const Bytes& forward, const Bytes& reverse) const {
    uint32_t ours = 0;
    uint32_t theirs = 0;
    for (int32_t at = 0; at < window && ours == theirs; at += 4) {
      ours = forward.Read32(at);
      theirs = reverse.Read32(at);
    }
    return SwapBytes(theirs) < SwapBytes(ours);
  }

  template <typename Bytes>
  WS_HOST_DEVICE uint64_t Of(const Bytes& lesser) const {
    return Murmur3x128(lesser, seed).first;
  }
};

// A valid WindowSelection. At most one of the two differs from its default.
struct WindowFilter {
  int32_t span = 1;
  uint64_t max_hash = ~uint64_t{0};

  bool keeps_all() const { return span == 1 && max_hash == ~uint64_t{0}; }
};

class WindowHashStage : public Stage {
 public:
  static constexpr int64_t kBytesPerWindow = sizeof(uint32_t) + sizeof(uint64_t);

  absl::Span<const ColumnKind> layout() const override;
  int64_t expansion() const override { return kBytesPerWindow; }
};

class PolynomialWindowsStage final : public WindowHashStage {
 public:
  PolynomialWindowsStage(const RollingHash& hash, const WindowFilter& filter)
      : hash_(hash), filter_(filter) {}

  std::string Key() const override;
  void RunCpu(HostRows rows, Piece& piece) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  RollingHash hash_;
  WindowFilter filter_;
};

class DnaWindowsStage final : public WindowHashStage {
 public:
  DnaWindowsStage(const DnaHash& hash, const WindowFilter& filter);

  std::string Key() const override;
  // Wide k-mers get smaller pieces, which then take no longer.
  int64_t expansion() const override { return Max<int64_t>(kBytesPerWindow, hash_.window / 8); }
  void RunCpu(HostRows rows, Piece& piece) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  DnaHash hash_;
  WindowFilter filter_;
  RowLimit limit_;
};

}  // namespace warpstring
