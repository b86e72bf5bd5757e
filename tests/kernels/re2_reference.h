#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/regex/regex.h"
#include "tests/kernels/search_reference.h"

namespace warpstring {

// The contract, as RE2 gives it for the regexes joined by `|`.
class Re2Reference {
 public:
  Re2Reference(const std::vector<std::string>& regexes, const RegexOptions& options,
               const std::vector<std::string>& rows);

  // Whether RE2 takes the regexes. If not, nothing is expected.
  bool ok() const { return ok_; }
  Columns Expected(Report report) const { return ReportOf(report, matches_, firsts_); }

 private:
  bool ok_ = false;
  std::vector<Match> matches_;
  std::vector<Match> firsts_;
};

}  // namespace warpstring
