#include "server/rpc/security.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpcpp/security/auth_context.h>

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "kernels/core/error.h"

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

// Empty if there is none. The handshake has verified it, and it lasts as long as the call.
absl::string_view CertificateOf(const grpc::CallbackServerContext& context) {
  const std::shared_ptr<const grpc::AuthContext> peer = context.auth_context();
  if (peer == nullptr) return {};
  const auto found = peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
  return found.empty() ? absl::string_view() : absl::string_view(found[0].data(), found[0].size());
}

std::optional<absl::string_view> TokenOf(const grpc::CallbackServerContext& context) {
  constexpr absl::string_view kScheme = "Bearer ";
  const auto found = context.client_metadata().find("authorization");
  if (found == context.client_metadata().end()) return std::nullopt;
  const absl::string_view header(found->second.data(), found->second.size());
  if (!absl::StartsWithIgnoreCase(header, kScheme)) return std::nullopt;
  return absl::StripAsciiWhitespace(header.substr(kScheme.size()));
}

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

}  // namespace

std::shared_ptr<grpc::ServerCredentials> MakePortCredentials(const Credentials& credentials) {
  if (!credentials.options().uses_tls()) return grpc::InsecureServerCredentials();
  return std::make_shared<ReloadingTls>(credentials);
}

absl::Status Authenticate(const Credentials& credentials,
                          const grpc::CallbackServerContext& context) {
  if (credentials.options().needs_certificate() && CertificateOf(context).empty()) {
    return Unauthenticated("this server needs a client certificate", "MISSING_CERTIFICATE");
  }
  if (credentials.options().needs_token()) return CheckToken(*credentials.tokens(), context);
  return absl::OkStatus();
}

uint64_t ClientKey(const Credentials& credentials, grpc::CallbackServerContext& context) {
  const absl::Hash<absl::string_view> hash;
  if (credentials.options().needs_token()) return hash(TokenOf(context).value_or(""));
  if (credentials.options().needs_certificate()) return hash(CertificateOf(context));
  // Each connection has one of these, with or without TLS. Its peer's address would not do: all
  // clients of a Unix socket have the same.
  grpc_auth_context* connection = grpc_call_auth_context(context.c_call());
  const auto key = reinterpret_cast<uintptr_t>(connection);
  grpc_auth_context_release(connection);
  return key;
}

}  // namespace warpstring
