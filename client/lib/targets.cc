#include "client/lib/targets.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace warpstring::client {
namespace {

bool IsUnix(const std::string& target) {
  return target.starts_with("unix:") || target.starts_with("unix-abstract:");
}

bool IsTarget(const std::string& target) {
  const size_t colon = target.rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == target.size() ||
      std::ranges::any_of(target, absl::ascii_iscntrl)) {
    return false;
  }
  if (IsUnix(target)) return true;
  for (const char* scheme : {"dns:", "ipv4:", "ipv6:", "vsock:", "xds:"}) {
    if (target.starts_with(scheme)) return true;
  }
  int port = 0;
  return target.find_first_of("/ ") == std::string::npos &&
         absl::SimpleAtoi(target.substr(colon + 1), &port) && port > 0 && port <= 65535;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ParseTargets(const std::string& address) {
  std::vector<std::string> entries;
  for (const absl::string_view piece : absl::StrSplit(address, ',')) {
    // A socket's path may hold a comma.
    if (!entries.empty() && IsUnix(entries.back()) && !piece.empty() &&
        !absl::StrContains(piece, ':')) {
      entries.back() += "," + std::string(piece);
    } else {
      entries.emplace_back(absl::StripAsciiWhitespace(piece));
    }
  }
  std::vector<std::string> targets;
  for (const std::string& entry : entries) {
    if (!IsTarget(entry)) {
      return absl::InvalidArgumentError("a server's address must be host:port or unix:PATH, not '" +
                                        absl::Utf8SafeCEscape(entry) + "'");
    }
    if (std::ranges::find(targets, entry) == targets.end()) targets.push_back(entry);
  }
  return targets;
}

}  // namespace warpstring::client
