#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "warpstring/pattern_set.h"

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

// How large input is cut between rows into pieces, each a call to the server.
struct SplitOptions {
  // A longer row travels alone. Pieces shrink while the server finds them too large. At most 1 GiB.
  int64_t piece_bytes = int64_t{2} << 20;
  // Of one call's pieces.
  int calls_in_flight = 8;
};

// When pieces travel through shared memory. Whatever goes wrong with it, they use gRPC instead.
struct SharedMemoryOptions {
  bool enabled = true;
  // The server's --shm-socket. Empty means to ask a server on a loopback or Unix address.
  std::string socket;
  // For all regions together. Each piece in flight takes one of four times piece_bytes.
  int64_t max_bytes = int64_t{128} << 20;
  // Smaller input gains nothing.
  int64_t min_input_bytes = int64_t{64} << 10;
  // Attaching is slow, so it waits until calls that could have used it add up to this much.
  int64_t attach_after_bytes = int64_t{8} << 20;
};

struct CallOptions {
  // Replaces ClientOptions::timeout.
  std::optional<absl::Duration> timeout;
  // A stop request, from any thread, ends the call with CANCELLED.
  std::stop_token stop;
  // Text of any size to use as packed `lines`, without copying it into the request, whose `input`
  // must then be unset.
  std::optional<std::string_view> lines;
  // The patterns of the replace steps that leave `patterns` unset, in order.
  std::vector<PatternSet> replace_sets;
};

}  // namespace client

// Calls read the TLS files and the token file again, at most once a second. While a file is missing
// or broken, or a certificate does not fit its key, the last good content stays in use.
struct ClientOptions {
  // host:port, unix:PATH or another of gRPC's target names, or several separated by commas. Calls
  // are spread over them all, and over all the addresses of a DNS name.
  std::string address = "127.0.0.1:50051";
  // To each replica; calls take them in turn. Unset means one, and up to eight once large calls
  // overlap.
  std::optional<int> connections;
  // For a whole call, with its pieces and retries. absl::InfiniteDuration() means no limit.
  absl::Duration timeout = absl::Seconds(60);
  client::RetryPolicy retry;
  // Unset means plain text.
  std::optional<client::TlsOptions> tls;
  // A bearer token of visible ASCII characters, or a file that holds one. Give at most one of them.
  // It is sent with or without TLS.
  std::string token;
  std::string token_file;
  client::SplitOptions split;
  client::SharedMemoryOptions shared_memory;
};

}  // namespace warpstring
