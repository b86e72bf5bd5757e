#pragma once

#include <memory>
#include <string>
#include <utility>

#include "kernels/regex/regex_set.h"
#include "kernels/search/matcher.h"
#include "kernels/search/search_stage.h"

namespace warpstring {

class RegexSearchStage final : public SearchStage {
 public:
  RegexSearchStage(std::shared_ptr<const RegexSet> set, Report report, PositionUnit unit,
                   bool groups)
      : SearchStage(report, unit, groups), set_(std::move(set)) {}

  std::string Key() const override;
  int64_t expansion() const override;
  void RunCpu(HostRows rows, Piece& piece) const override;
  void RunCuda(DeviceBatch& batch) const override;

 private:
  std::shared_ptr<const RegexSet> set_;
};

class RegexMatcher final : public Matcher {
 public:
  explicit RegexMatcher(std::shared_ptr<const RegexSet> set) : set_(std::move(set)) {}

  std::string Key() const override;
  int32_t pattern_count() const override { return set_->regex_count(); }
  int32_t group_count(int32_t pattern) const override {
    return static_cast<int32_t>(set_->group_names[pattern].size());
  }
  int64_t expansion() const override;
  absl::Status FindCpu(const HostRows& rows, const Piece& piece, int32_t groups,
                       MatchSink sink) const override;
  DeviceMatches FindCuda(DeviceBatch& batch, int32_t groups) const override;

 private:
  std::shared_ptr<const RegexSet> set_;
};

}  // namespace warpstring
