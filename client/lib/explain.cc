#include "client/lib/explain.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

namespace warpstring::client {
namespace {

// gRPC gives the cause only as text, which varies with its version and its TLS library.
std::string Advice(const std::string& target, const ClientOptions& options,
                   const std::string& cause) {
  const std::string text = absl::StrReplaceAll(
      absl::AsciiStrToLower(absl::StrReplaceAll(cause, {{target, ""}})), {{"_", " "}});
  const auto says = [&text](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(
        phrases, [&text](const char* phrase) { return absl::StrContains(text, phrase); });
  };
  if (says({"errors resolving", "dns resolution failed", "empty address list"})) {
    return "the name in " + target + " has no address: check it, and that a replica is ready";
  }
  const bool closed = says({"socket closed", "connection reset", "broken pipe", "end of tcp stream",
                            "endpoint closing", "settings"});
  if (!options.tls.has_value()) {
    if (closed) {
      return target + " closed a plain-text connection: if it uses TLS, so must this client " +
             "(--tls, --tls-ca)";
    }
  } else if (says({"not in peer certificate", "hostname verification"})) {
    return "the certificate of " + target + " is for another name: use an address that it " +
           "names, or give that name (--tls-server-name)";
  } else if (says({"certificate verify failed"})) {
    return "the certificate of " + target + " is not trusted: give the CA that signed it " +
           "(--tls-ca), and check that it has not expired";
  } else if (says({"wrong version number", "packet length too long"})) {
    return target + " does not use TLS: connect in plain text, or give the server a certificate";
  } else if (says({"handshake"}) && !says({"alert"})) {
    return "the TLS handshake with " + target + " failed: check that the server uses TLS";
  } else if (closed || says({"alert", "unwrap", "decryption error"})) {
    return options.tls->cert_file.empty()
               ? target + " closed the TLS connection: it may need a client certificate " +
                     "(--tls-cert, --tls-key)"
               : target + " closed the TLS connection: check that its CA for clients signed " +
                     "the client certificate, and that this has not expired";
  }
  return "no server answers at " + target +
         ": start one with `warpstring-server`, or check the address";
}

}  // namespace

std::string ExplainNoConnection(const std::string& target, const ClientOptions& options,
                                const std::string& cause) {
  constexpr std::string_view kPreamble = "last error: ";
  const size_t preamble = cause.rfind(kPreamble);
  std::string detail =
      preamble == std::string::npos ? cause : cause.substr(preamble + kPreamble.size());
  std::ranges::replace_if(detail, absl::ascii_iscntrl, ' ');
  return Advice(target, options, cause) + " (" + detail + ")";
}

}  // namespace warpstring::client
