#include "client/cli/connection.h"

#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "client/cli/numbers.h"
#include "client/cli/variable.h"

namespace warpstring::cli {
namespace {

std::string FlagOr(const std::optional<std::string>& flag, const char* variable) {
  return flag.value_or(Variable(variable));
}

absl::StatusOr<bool> Switch(const char* variable, bool on) {
  if (const std::string value = Variable(variable);
      !value.empty() && !absl::SimpleAtob(value, &on)) {
    return absl::InvalidArgumentError(std::string(variable) + " must be true, false, 1 or 0");
  }
  return on;
}

absl::StatusOr<std::optional<client::TlsOptions>> Tls(const AccessFlags& flags) {
  const absl::StatusOr<bool> by_variable = Switch("WARPSTRING_CLIENT_TLS", false);
  if (!by_variable.ok()) return by_variable.status();
  const client::TlsOptions tls = {
      .ca_file = FlagOr(flags.tls_ca, "WARPSTRING_CLIENT_TLS_CA"),
      .cert_file = FlagOr(flags.tls_cert, "WARPSTRING_CLIENT_TLS_CERT"),
      .key_file = FlagOr(flags.tls_key, "WARPSTRING_CLIENT_TLS_KEY"),
      .server_name = FlagOr(flags.tls_server_name, "WARPSTRING_CLIENT_TLS_SERVER_NAME")};
  // Even an empty flag counts, so that an unset shell variable never means plain text.
  const bool by_flag =
      flags.tls || flags.tls_ca || flags.tls_cert || flags.tls_key || flags.tls_server_name;
  const bool by_value = !(tls.ca_file + tls.cert_file + tls.key_file + tls.server_name).empty();
  if (!by_flag && !*by_variable && !by_value) return std::optional<client::TlsOptions>();
  return std::optional(tls);
}

}  // namespace

absl::StatusOr<ClientOptions> ConnectionOptions(const Arguments& arguments) {
  const absl::StatusOr<absl::Duration> timeout = ParseTimeout(arguments.timeout);
  if (!timeout.ok()) return timeout.status();
  const absl::StatusOr<std::optional<client::TlsOptions>> tls = Tls(arguments.access);
  if (!tls.ok()) return tls.status();
  const absl::StatusOr<bool> shm = Switch("WARPSTRING_CLIENT_SHM", true);
  if (!shm.ok()) return shm.status();

  ClientOptions options = {.timeout = *timeout, .tls = *tls};
  if (!arguments.server.empty()) options.address = arguments.server;
  options.token_file = FlagOr(arguments.access.token_file, "WARPSTRING_CLIENT_TOKEN_FILE");
  if (options.token_file.empty()) options.token = Variable("WARPSTRING_TOKEN");
  options.shared_memory.enabled = !arguments.no_shm && (*shm || arguments.shm_socket.has_value());
  options.shared_memory.socket = FlagOr(arguments.shm_socket, "WARPSTRING_SHM_SOCKET");
  return options;
}

}  // namespace warpstring::cli
