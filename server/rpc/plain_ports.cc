#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpcpp/security/auth_context.h>
#include <grpcpp/security/server_credentials.h>

#include <chrono>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <utility>

#include "absl/hash/hash.h"
#include "kernels/core/error.h"
#include "server/log/log.h"
#include "server/rpc/buffer_quota.h"
#include "server/rpc/ports.h"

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

std::optional<uint64_t> CertificateOf(const grpc::CallbackServerContext& context) {
  const std::shared_ptr<const grpc::AuthContext> peer = context.auth_context();
  if (peer == nullptr) return std::nullopt;
  const auto found = peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
  if (found.empty()) return std::nullopt;
  return absl::Hash<absl::string_view>()({found[0].data(), found[0].size()});
}

class PlainPorts final : public Ports {
 public:
  PlainPorts(const Credentials& credentials, int max_connections, int64_t max_receive_bytes)
      : credentials_(credentials), max_connections_(max_connections), buffers_(max_receive_bytes) {}

  absl::Status Prepare(grpc::ServerBuilder& builder, std::vector<Address>& addresses) override {
    LogInfo("with this version of gRPC, clients have no shares of --max-receive-bytes");
    builder.SetResourceQuota(buffers_.quota());
#ifdef GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS
    builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, max_connections_);
#else
    LogInfo("this version of gRPC has no limit on connections, so --max-connections does nothing");
#endif
    for (Address& address : addresses) {
      WS_RETURN_IF_ERROR(CheckCanListen(address));
      port_credentials_.push_back(credentials_.options().uses_tls()
                                      ? std::make_shared<ReloadingTls>(credentials_)
                                      : grpc::InsecureServerCredentials());
      builder.AddListeningPort(address.ToString(), port_credentials_.back(),
                               address.is_unix() ? nullptr : &address.port);
    }
    return absl::OkStatus();
  }

  // The server does both.
  absl::Status Open() override { return absl::OkStatus(); }
  void Close() override {}

  std::optional<Peer> PeerOf(grpc::CallbackServerContext& context) const override {
    // Each connection has one of these, with or without TLS. Its peer's address would not do: all
    // clients of a Unix socket have the same.
    grpc_auth_context* connection = grpc_call_auth_context(context.c_call());
    Peer peer = {.id = reinterpret_cast<uintptr_t>(connection)};
    grpc_auth_context_release(connection);
    if (credentials_.options().needs_certificate()) peer.certificate = CertificateOf(context);
    return peer;
  }

  // Nearly full, gRPC refuses all new calls, for as long as half-sent messages stay. The level
  // varies, because each has such a gap below it.
  void Review() override {
    buffers_.Squeeze(buffers_.max_bytes() / 100 * std::uniform_int_distribution(70, 85)(random_));
  }

 private:
  const Credentials& credentials_;
  [[maybe_unused]] const int max_connections_;
  BufferQuota buffers_;
  std::minstd_rand random_;
  std::vector<std::shared_ptr<grpc::ServerCredentials>> port_credentials_;
};

}  // namespace

std::unique_ptr<Ports> MakePlainPorts(const Credentials& credentials, int max_connections,
                                      int64_t max_receive_bytes) {
  return std::make_unique<PlainPorts>(credentials, max_connections, max_receive_bytes);
}

}  // namespace warpstring
