#include "server/rpc/security.h"

#include <optional>
#include <string>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

absl::Status Unauthenticated(const std::string& message, const std::string& reason) {
  return MakeError(absl::StatusCode::kUnauthenticated, message, {.reason = reason});
}

std::optional<absl::string_view> TokenOf(const grpc::CallbackServerContext& context) {
  constexpr absl::string_view kScheme = "Bearer ";
  const auto found = context.client_metadata().find("authorization");
  if (found == context.client_metadata().end()) return std::nullopt;
  const absl::string_view header(found->second.data(), found->second.size());
  if (!absl::StartsWithIgnoreCase(header, kScheme)) return std::nullopt;
  return absl::StripAsciiWhitespace(header.substr(kScheme.size()));
}

}  // namespace

absl::Status CheckToken(const TokenSet& tokens, const grpc::CallbackServerContext& context) {
  if (context.client_metadata().count("authorization") > 1) {
    return Unauthenticated("the call has more than one authorization header", "BAD_TOKEN");
  }
  const std::optional<absl::string_view> token = TokenOf(context);
  if (!token) {
    return Unauthenticated("this server needs a token, sent as 'authorization: Bearer TOKEN'",
                           "MISSING_TOKEN");
  }
  if (tokens.Contains({token->data(), token->size()})) return absl::OkStatus();
  return Unauthenticated("this server does not accept the token", "BAD_TOKEN");
}

absl::Status Authenticate(const Credentials& credentials, const Peer& peer,
                          const grpc::CallbackServerContext& context) {
  if (credentials.options().needs_certificate() && !peer.certificate) {
    return Unauthenticated("this server needs a client certificate", "MISSING_CERTIFICATE");
  }
  if (credentials.options().needs_token()) return CheckToken(*credentials.tokens(), context);
  return absl::OkStatus();
}

uint64_t ClientKey(const Credentials& credentials, const Peer& peer,
                   const grpc::CallbackServerContext& context) {
  if (!credentials.options().needs_token()) return peer.certificate.value_or(peer.id);
  return absl::Hash<absl::string_view>()(TokenOf(context).value_or(""));
}

}  // namespace warpstring
