#include "server/access/token_set.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "server/log/log.h"

namespace warpstring {

absl::StatusOr<TokenSet> TokenSet::Parse(std::string_view text) {
  TokenSet set;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF"));
    if (line.empty() || line.front() == '#') continue;
    if (!std::ranges::all_of(line, absl::ascii_isgraph)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "line ", number, " is not a token, which is printable ASCII with no space in it"));
    }
    set.digests_.push_back(DigestOf({line.data(), line.size()}));
  }
  if (set.digests_.empty()) return absl::InvalidArgumentError("the file holds no token");
  return set;
}

// Digests are of one size, so not even a token's length shows.
bool TokenSet::Contains(std::string_view token) const {
  const Digest offered = DigestOf(token);
  int matches = 0;
  for (const Digest& digest : digests_) {
    matches += static_cast<int>(CRYPTO_memcmp(digest.data(), offered.data(), digest.size()) == 0);
  }
  return matches > 0;
}

TokenSet::Digest TokenSet::DigestOf(std::string_view token) {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  Digest digest{};
  if (EVP_Digest(token.data(), token.size(), digest.data(), nullptr, algorithm, nullptr) != 1) {
    // Going on would make all tokens equal.
    LogError("OpenSSL cannot compute SHA-256");
    std::abort();
  }
  return digest;
}

}  // namespace warpstring
