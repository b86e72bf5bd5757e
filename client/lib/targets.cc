#include "client/lib/targets.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace warpstring::client {
namespace {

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

bool IsLoopback(const std::string& target) {
  std::string_view host = target;
  for (const std::string_view scheme : {"dns:///", "dns:", "ipv4:", "ipv6:"}) {
    if (host.starts_with(scheme)) host.remove_prefix(scheme.size());
  }
  // A name, too, may start with "127.".
  const bool is_number = host.find_first_not_of("0123456789.:") == std::string_view::npos;
  return (is_number && host.starts_with("127.")) || host.starts_with("localhost:") ||
         host.starts_with("[::1]:");
}

bool IsUnix(const std::string& target) {
  return target.starts_with("unix:") || target.starts_with("unix-abstract:");
}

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
