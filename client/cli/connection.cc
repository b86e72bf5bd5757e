#include "client/cli/connection.h"

#include <cstdlib>
#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "client/cli/numbers.h"

namespace warpstring::cli {
namespace {

// gRPC reads and writes a connection on one thread at a time.
constexpr int kConnections = 4;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string FlagOr(const std::optional<std::string>& flag, const char* variable) {
  return flag.value_or(Variable(variable));
}

absl::StatusOr<std::optional<client::TlsOptions>> Tls(const AccessFlags& flags) {
  bool by_variable = false;
  if (const std::string value = Variable("WARPSTRING_CLIENT_TLS");
      !value.empty() && !absl::SimpleAtob(value, &by_variable)) {
    return absl::InvalidArgumentError("WARPSTRING_CLIENT_TLS must be true, false, 1 or 0");
  }
  const client::TlsOptions tls = {
      .ca_file = FlagOr(flags.tls_ca, "WARPSTRING_CLIENT_TLS_CA"),
      .cert_file = FlagOr(flags.tls_cert, "WARPSTRING_CLIENT_TLS_CERT"),
      .key_file = FlagOr(flags.tls_key, "WARPSTRING_CLIENT_TLS_KEY"),
      .server_name = FlagOr(flags.tls_server_name, "WARPSTRING_CLIENT_TLS_SERVER_NAME")};
  // Even an empty flag counts, so that an unset shell variable never means plain text.
  const bool by_flag =
      flags.tls || flags.tls_ca || flags.tls_cert || flags.tls_key || flags.tls_server_name;
  const bool by_value = !(tls.ca_file + tls.cert_file + tls.key_file + tls.server_name).empty();
  if (!by_flag && !by_variable && !by_value) return std::optional<client::TlsOptions>();
  return std::optional(tls);
}

}  // namespace

absl::StatusOr<ClientOptions> ConnectionOptions(const Arguments& arguments) {
  const absl::StatusOr<absl::Duration> timeout = ParseTimeout(arguments.timeout);
  if (!timeout.ok()) return timeout.status();
  const absl::StatusOr<std::optional<client::TlsOptions>> tls = Tls(arguments.access);
  if (!tls.ok()) return tls.status();

  ClientOptions options = {.connections = kConnections, .timeout = *timeout, .tls = *tls};
  if (!arguments.server.empty()) options.address = arguments.server;
  options.token_file = FlagOr(arguments.access.token_file, "WARPSTRING_CLIENT_TOKEN_FILE");
  if (options.token_file.empty()) options.token = Variable("WARPSTRING_TOKEN");
  return options;
}

}  // namespace warpstring::cli
