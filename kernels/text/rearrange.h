#pragma once

// The steps that pick or reorder a row's characters without looking at what they are.

#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/pipeline/step.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {

// The size of the character at `at`, where the row has `left` more bytes, at least one.
WS_HOST_DEVICE int32_t SizeOfCharacter(const uint8_t* at, int32_t left) {
  const Utf8Sequence sequence = DecodeUtf8(at, left);
  return sequence.valid() ? sequence.bytes : 1;
}

struct CharacterPlace {
  int32_t begin;
  int32_t end;
};

// The character that holds byte `index` of a row.
WS_HOST_DEVICE CharacterPlace PlaceOfCharacter(const uint8_t* row, int32_t size, int32_t index) {
  int32_t begin = index;
  while (begin > 0 && begin > index - 3 && IsContinuation(row[begin])) --begin;
  const int32_t end = begin + SizeOfCharacter(row + begin, size - begin);
  return end > index ? CharacterPlace{begin, end} : CharacterPlace{index, index + 1};
}

class SliceStep final : public Step {
 public:
  // In characters, and from the row's end if negative.
  SliceStep(int32_t start, int32_t stop) : start_(start), stop_(stop) {}

  std::string Key() const override;
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  int32_t start_;
  int32_t stop_;
};

class ReverseStep final : public Step {
 public:
  std::string Key() const override { return "reverse"; }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;
};

}  // namespace warpstring
