#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/regex/regex.h"
#include "tests/kernels/search_reference.h"

namespace re2 {
class RE2;
}

namespace warpstring {

// The contract, as RE2 gives it for the regexes joined by `|`.
class Re2Reference {
 public:
  // Where a loop may prefer to match nothing, RE2 can end a regex's match elsewhere once it is in
  // a group. With `ends_alone`, each match ends where RE2 ends it for its regex as written.
  Re2Reference(const std::vector<std::string>& regexes, const RegexOptions& options,
               const std::vector<std::string>& rows, bool ends_alone = false);

  // Whether RE2 takes the regexes. If not, nothing is expected.
  bool ok() const { return ok_; }
  Columns Expected(Report report) const { return ReportOf(report, matches_, firsts_); }
  // With each match's groups, as its own regex gives them when RE2 searches from the match's start.
  Columns ExpectedWithGroups(Report report) const;

 private:
  bool ok_ = false;
  std::vector<std::shared_ptr<const re2::RE2>> each_;
  std::vector<std::string> rows_;
  std::vector<Match> matches_;
  std::vector<Match> firsts_;
};

}  // namespace warpstring
