#pragma once

#include <string>
#include <string_view>

#include "client/cli/arguments.h"
#include "client/cli/pattern_list.h"

namespace warpstring::cli {

// Decides how to match a line with stray bytes: those that are no part of a UTF-8 character.
//
// Each should count as one character of an unknown encoding, but RE2's wildcards stop at them. The
// same patterns run on bytes give the right answer, provided that they cannot tell the bytes of a
// valid character from the character, and that none is looking for a character beyond ASCII, which
// the line may spell in any way.
class StrayBytes {
 public:
  struct Verdict {
    bool as_bytes = false;
    std::string_view doubt;  // Why a match may be missed. Empty if none can be.
  };

  // Leaves every line as it is.
  StrayBytes() = default;
  StrayBytes(const PatternList& patterns, const MatchFlags& flags);

  // For regexes that match the empty text between the bytes of a character.
  void DoubtEmptyMatches();

  // False if all lines can be matched alike, unseen.
  bool Matter() const { return has_wildcard_ || !non_ascii_doubt_.empty(); }

  // For a line that is not UTF-8. The verdict points into this object.
  Verdict Judge(std::string_view line) const;

 private:
  bool has_wildcard_ = false;
  // Each is empty unless some pattern gives cause for it.
  std::string non_ascii_doubt_;
  std::string counting_doubt_;
  std::string folding_doubt_;
};

}  // namespace warpstring::cli
