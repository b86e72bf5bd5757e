#pragma once

// RE2 as the judge of what is a regex.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/regex/regex.h"
#include "kernels/regex/syntax.h"

namespace re2 {
class RE2;
}

namespace warpstring {

// RE2's own default, which its programs and its caches of states share.
inline constexpr int64_t kRe2Bytes = 8 << 20;

struct JudgedRegex {
  RegexSyntax syntax;
  std::string source;  // What RE2 is to run: the regex, made whole-word if asked.
  int64_t program_size = 0;
  std::vector<std::string> group_names;
};

// An error holds RE2's reason and `id`.
absl::StatusOr<JudgedRegex> JudgeRegex(std::string_view regex, const RegexOptions& options,
                                       int64_t id);

struct Re2Program {
  std::shared_ptr<const re2::RE2> re2;
  int64_t max_bytes = 0;  // With the states that it may come to remember.
};

// For a source that JudgeRegex gave. A small program gets less memory than kRe2Bytes.
Re2Program CompileWithRe2(std::string_view source, int64_t program_size,
                          const RegexOptions& options);

}  // namespace warpstring
