#include "server/rpc/security.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpcpp/security/auth_context.h>

#include <chrono>
#include <iterator>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "kernels/core/error.h"
#include "server/rpc/wire.h"

// Newer versions of gRPC moved these functions, and made ServerCredentials a wrapper of theirs.
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

namespace warpstring {
namespace {

constexpr std::chrono::milliseconds kHandshakeStartTime{100};

// Hands gRPC the files at the first handshake after each change. Its own file watcher would load
// them unchecked, and fail every handshake while a key and a certificate disagree.
class TlsFetcher {
 public:
  explicit TlsFetcher(const Credentials& credentials) : credentials_(credentials) {}

  grpc_server_credentials* MakeCoreCredentials() {
    const auto request = credentials_.options().needs_certificate()
                             ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                             : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE;
    return grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(request, Fetch, this));
  }

 private:
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* fetcher, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<TlsFetcher*>(fetcher);
    const std::scoped_lock lock(self.mutex_);
    const auto previous_fetch = std::exchange(self.last_fetch_, std::chrono::steady_clock::now());
    const std::shared_ptr<const TlsFiles> files = self.credentials_.tls();
    const std::shared_ptr<const TlsFiles> old = std::exchange(self.given_, files);
    if (old == files) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    // A handshake takes its reference to gRPC's TLS context just after its fetch, with no lock, and
    // a change frees that context. So the last handshake gets time to do so.
    if (old != nullptr) std::this_thread::sleep_until(previous_fetch + kHandshakeStartTime);
    const grpc_ssl_pem_key_cert_pair pair{files->key.c_str(), files->chain.c_str()};
    // A debug build of gRPC insists on roots, even where it asks no client for a certificate.
    const std::string& roots = files->client_ca.empty() ? files->chain : files->client_ca;
    *config = grpc_ssl_server_certificate_config_create(roots.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const Credentials& credentials_;
  std::mutex mutex_;
  std::shared_ptr<const TlsFiles> given_;
  std::chrono::steady_clock::time_point last_fetch_;
};

// Only gRPC's C API takes a fetcher, so this brings it to the C++ one.
class ReloadingTls final : public grpc::ServerCredentials {
 public:
#if __has_include(<grpc/credentials.h>)
  explicit ReloadingTls(const Credentials& credentials)
      : ServerCredentials(nullptr), fetcher_(credentials) {}
#else
  explicit ReloadingTls(const Credentials& credentials) : fetcher_(credentials) {}
#endif

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* core = fetcher_.MakeCoreCredentials();
    const int port = grpc_server_add_http2_port(server, address.c_str(), core);
    grpc_server_credentials_release(core);
    return port;
  }

  TlsFetcher fetcher_;
};

absl::Status Unauthenticated(const std::string& message, const std::string& reason) {
  return MakeError(absl::StatusCode::kUnauthenticated, message, {.reason = reason});
}

// The handshake has verified any certificate that is there.
absl::Status CheckCertificate(const grpc::CallbackServerContext& context) {
  const std::shared_ptr<const grpc::AuthContext> peer = context.auth_context();
  if (peer != nullptr && !peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty()) {
    return absl::OkStatus();
  }
  return Unauthenticated("this server needs a client certificate", "MISSING_CERTIFICATE");
}

absl::Status CheckToken(const TokenSet& tokens, const grpc::CallbackServerContext& context) {
  constexpr absl::string_view kScheme = "Bearer ";
  const auto [first, end] = context.client_metadata().equal_range("authorization");
  if (std::distance(first, end) > 1) {
    return Unauthenticated("the call has more than one authorization header", "BAD_TOKEN");
  }
  absl::string_view header;
  if (first != end) header = {first->second.data(), first->second.size()};
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return Unauthenticated("this server needs a token, sent as 'authorization: Bearer TOKEN'",
                           "MISSING_TOKEN");
  }
  const absl::string_view token = absl::StripAsciiWhitespace(header.substr(kScheme.size()));
  if (tokens.Contains({token.data(), token.size()})) return absl::OkStatus();
  return Unauthenticated("this server does not accept the token", "BAD_TOKEN");
}

absl::Status Check(const Credentials& credentials, const grpc::CallbackServerContext& context) {
  if (credentials.options().needs_certificate()) WS_RETURN_IF_ERROR(CheckCertificate(context));
  if (credentials.options().needs_token()) return CheckToken(*credentials.tokens(), context);
  return absl::OkStatus();
}

}  // namespace

std::shared_ptr<grpc::ServerCredentials> MakePortCredentials(const Credentials& credentials) {
  if (!credentials.options().uses_tls()) return grpc::InsecureServerCredentials();
  return std::make_shared<ReloadingTls>(credentials);
}

grpc::Status Authenticate(const Credentials& credentials,
                          const grpc::CallbackServerContext& context, MethodMetrics& metrics) {
  const absl::Status status = Check(credentials, context);
  if (status.ok()) return grpc::Status::OK;
  metrics.CountCall(status.code(), absl::ZeroDuration(), std::nullopt);
  return ToGrpcStatus(status);
}

}  // namespace warpstring
