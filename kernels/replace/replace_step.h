#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kernels/core/device_stream.h"
#include "kernels/pipeline/splice.h"
#include "kernels/pipeline/step.h"
#include "kernels/replace/replace.h"
#include "kernels/search/matcher.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {

// A view of the replacements on either back end: count + 1 offsets into their bytes, which follow.
struct ReplacementTable {
  static constexpr uint32_t kMaskFlag = 1U << 31;  // In a mask's offset.

  const uint32_t* words;
  uint32_t count;

  // count_characters() gives the match's length, and is called only for a mask.
  template <typename CountCharacters>
  WS_HOST_DEVICE Insert For(uint32_t pattern, const CountCharacters& count_characters) const {
    const uint32_t* entry = words + (count == 1 ? 0 : pattern);
    const uint32_t begin = entry[0] & ~kMaskFlag;
    return {reinterpret_cast<const uint8_t*>(words + count + 1) + begin,
            static_cast<int32_t>((entry[1] & ~kMaskFlag) - begin),
            (entry[0] & kMaskFlag) != 0 ? count_characters() : 1};
  }
};

// By how much bytes outnumber characters, for the characters that start in [begin, end) and do not
// reach past `limit`. No valid sequence starts inside another, so neighbouring ranges add up.
WS_HOST_DEVICE int32_t ExtraBytes(const uint8_t* data, int32_t begin, int32_t end, int32_t limit) {
  int32_t extra = 0;
  for (int32_t at = begin; at < end;) {
    const Utf8Sequence sequence = DecodeUtf8(data + at, limit - at);
    if (sequence.valid()) extra += sequence.bytes - 1;
    at += sequence.bytes;
  }
  return extra;
}

class ReplaceStep final : public Step {
 public:
  ReplaceStep(MatcherPtr matcher, absl::Span<const Replacement> replacements);

  std::string Key() const override;
  bool counts_output() const override { return true; }
  int64_t expansion() const override { return matcher_->expansion(); }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  bool small() const { return serial_ == 0; }

  MatcherPtr matcher_;
  std::shared_ptr<const DeviceTable> table_;
  uint32_t count_;
  bool has_mask_ = false;
  uint64_t serial_ = 0;  // Stands for a table that is too large for the key.
};

}  // namespace warpstring
