#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "kernels/pipeline/step.h"
#include "kernels/replace/recipes.h"
#include "kernels/search/matcher.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {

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
  // `groups` is the highest that any of the replacements names.
  ReplaceStep(MatcherPtr matcher, absl::Span<const Replacement> replacements, int32_t groups)
      : matcher_(std::move(matcher)), book_(replacements), groups_(groups) {}

  std::string Key() const override;
  bool counts_output() const override { return true; }
  int64_t expansion() const override { return matcher_->expansion(); }
  absl::Status RunCpu(HostRows& rows, const StepRun& run) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  MatcherPtr matcher_;
  RecipeBook book_;
  int32_t groups_;
};

}  // namespace warpstring
