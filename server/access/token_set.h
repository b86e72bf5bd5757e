#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace warpstring {

// The bearer tokens that a server accepts. It keeps only their digests. Immutable.
class TokenSet {
 public:
  // Reads a token a line. It ignores a BOM, CRs and blanks around a token, empty lines, and lines
  // that start with #. There must be a token, and each must be printable ASCII with no space. An
  // error never quotes the text.
  static absl::StatusOr<TokenSet> Parse(std::string_view text);

  // The time taken tells neither how close `token` is to one in the set, nor which one it is.
  bool Contains(std::string_view token) const;

 private:
  using Digest = std::array<unsigned char, 32>;

  static Digest DigestOf(std::string_view token);

  std::vector<Digest> digests_;
};

}  // namespace warpstring
