#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "kernels/search/literal_set.h"
#include "kernels/search/matcher.h"

namespace warpstring {

class LiteralMatcher final : public Matcher {
 public:
  explicit LiteralMatcher(std::shared_ptr<const LiteralSet> set) : set_(std::move(set)) {}

  std::string Key() const override;
  int32_t pattern_count() const override { return set_->pattern_count(); }
  absl::Status FindCpu(const HostRows& rows, const Piece& piece, int32_t groups,
                       MatchSink sink) const override;
  DeviceMatches FindCuda(DeviceBatch& batch, int32_t groups) const override;

 private:
  std::shared_ptr<const LiteralSet> set_;
};

}  // namespace warpstring
