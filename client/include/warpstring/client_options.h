#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "absl/time/time.h"

namespace warpstring {
namespace client {

// How a call is repeated when the server is busy or the connection breaks. Each pause is drawn
// from the upper half of a back-off that doubles.
struct RetryPolicy {
  int max_attempts = 12;  // The first included, so 1 turns retries off.
  absl::Duration initial_backoff = absl::Milliseconds(20);
  absl::Duration max_backoff = absl::Seconds(1);
};

// The files are PEM.
struct TlsOptions {
  // The authorities that may have signed the server's certificate. Empty means the system's.
  std::string ca_file;
  // This client's certificate chain and its key, without a password. Give both or neither.
  std::string cert_file;
  std::string key_file;
  // The name that the server's certificate must hold. Empty means the host in each address.
  std::string server_name;
};

struct CallOptions {
  // Replaces ClientOptions::timeout.
  std::optional<absl::Duration> timeout;
  // A stop request, from any thread, ends the call with CANCELLED.
  std::stop_token stop;
};

}  // namespace client

// Calls read the TLS files and the token file again, at most once a second. While a file is missing
// or broken, or a certificate does not fit its key, the last good content stays in use.
struct ClientOptions {
  // host:port, unix:PATH or another of gRPC's target names, or several separated by commas. Calls
  // are spread over them all, and over all the addresses of a DNS name.
  std::string address = "127.0.0.1:50051";
  // To each replica. More than one helps concurrent calls of megabytes each.
  int connections = 1;
  // For a whole call, with its retries. absl::InfiniteDuration() means no limit.
  absl::Duration timeout = absl::Seconds(60);
  client::RetryPolicy retry;
  // Unset means plain text.
  std::optional<client::TlsOptions> tls;
  // A bearer token of visible ASCII characters, or a file that holds one. Give at most one of them.
  // It is sent with or without TLS.
  std::string token;
  std::string token_file;
};

}  // namespace warpstring
