#include <grpc/event_engine/event_engine.h>
#include <grpcpp/passive_listener.h>
#include <grpcpp/security/server_credentials.h>

#include <algorithm>
#include <future>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/access/tls_session.h"
#include "server/log/log.h"
#include "server/rpc/buffer_quota.h"
#include "server/rpc/channel_settings.h"
#include "server/rpc/metered_endpoint.h"
#include "server/rpc/ports.h"

namespace warpstring {
namespace {

namespace events = grpc_event_engine::experimental;

class SocketSettings final : public events::EndpointConfig {
 public:
  explicit SocketSettings(const grpc::ResourceQuota& quota) : quota_(quota) {}

  std::optional<int> GetInt(absl::string_view key) const override {
    if (key == GRPC_ARG_ALLOW_REUSEPORT) return 0;
    if (key == GRPC_ARG_KEEPALIVE_TIME_MS) return kPingMillis;
    if (key == GRPC_ARG_KEEPALIVE_TIMEOUT_MS) return kPingTimeoutMillis;
    return std::nullopt;
  }

  std::optional<absl::string_view> GetString(absl::string_view /*key*/) const override {
    return std::nullopt;
  }

  void* GetVoidPointer(absl::string_view key) const override {
    return key == GRPC_ARG_RESOURCE_QUOTA ? quota_.c_resource_quota() : nullptr;
  }

 private:
  const grpc::ResourceQuota& quota_;
};

// A listener must have this, though its sockets take their buffers from the quota.
class HeapAllocators final : public events::MemoryAllocatorFactory {
 public:
  events::MemoryAllocator CreateMemoryAllocator(absl::string_view /*name*/) override {
    return events::MemoryAllocator(std::make_shared<Heap>());
  }

 private:
  struct Heap final : events::internal::MemoryAllocatorImpl {
    size_t Reserve(events::MemoryRequest request) override { return request.min(); }
    grpc_slice MakeSlice(events::MemoryRequest request) override {
      return grpc_slice_malloc(request.min());
    }
    void Release(size_t /*bytes*/) override {}
    void Shutdown() override {}
  };
};

// gRPC's engine accepts the sockets, and its server gets a metered endpoint for each.
class MeteredPorts final : public Ports {
 public:
  MeteredPorts(const Credentials& credentials, std::shared_ptr<Connections> connections)
      : credentials_(credentials),
        connections_(std::move(connections)),
        socket_buffers_(2 * connections_->memory().max_bytes()),
        engine_(events::GetDefaultEventEngine()) {}

  ~MeteredPorts() override { Close(); }

  absl::Status Prepare(grpc::ServerBuilder& builder, std::vector<Address>& addresses) override {
    builder.experimental().AddPassiveListener(grpc::InsecureServerCredentials(), server_);
    for (Address& address : addresses) WS_RETURN_IF_ERROR(Bind(address));
    return absl::OkStatus();
  }

  absl::Status Open() override {
    for (const auto& listener : listeners_) WS_RETURN_IF_ERROR(listener->Start());
    return absl::OkStatus();
  }

  void Close() override {
    listeners_.clear();
    for (const std::future<void>& ended : std::exchange(listeners_ended_, {})) ended.wait();
  }

  std::optional<Peer> PeerOf(grpc::CallbackServerContext& context) const override {
    const std::optional<uint64_t> id = ConnectionIdOf(context.peer());
    std::shared_ptr<Connection> connection = id ? connections_->Find(*id) : nullptr;
    if (connection == nullptr) return std::nullopt;
    return Peer{connection->id(), connection->certificate(), std::move(connection)};
  }

  // A socket that was busy keeps empty buffers for its next read. They may fill what the messages
  // leave of the limit, and gRPC frees the rest. Without TLS, the messages are in the quota too.
  void Review() override {
    const ReceiveMemory& memory = connections_->memory();
    const int64_t used = memory.used();
    const int64_t empty = std::max(memory.mark() - used, memory.max_bytes() / 8);
    socket_buffers_.Squeeze(empty + (credentials_.options().uses_tls() ? 0 : used));
  }

 private:
  // As gRPC does, it takes all of a name's addresses that it can.
  absl::Status Bind(Address& address) {
    WS_RETURN_IF_ERROR(CheckCanListen(address));
    const absl::StatusOr<std::vector<SocketName>> names = Resolve(address);
    if (!names.ok()) return names.status();
    std::promise<void> ended;
    std::future<void> has_ended = ended.get_future();
    auto listener = engine_->CreateListener(
        [this](std::unique_ptr<events::EventEngine::Endpoint> socket,
               events::MemoryAllocator /*allocator*/) { Accept(std::move(socket)); },
        [ended = std::move(ended)](const absl::Status& /*status*/) mutable { ended.set_value(); },
        SocketSettings(socket_buffers_.quota()), std::make_unique<HeapAllocators>());
    if (!listener.ok()) return listener.status();
    listeners_.push_back(*std::move(listener));
    listeners_ended_.push_back(std::move(has_ended));

    absl::StatusOr<int> port;
    for (const SocketName& name : *names) {
      absl::StatusOr<int> bound = listeners_.back()->Bind({name.get(), name.size});
      if (!port.ok()) port = std::move(bound);
    }
    if (!port.ok()) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", address.ToString(), ": ", port.status().message()));
    }
    if (!address.is_unix()) address.port = *port;
    return absl::OkStatus();
  }

  void Accept(std::unique_ptr<events::EventEngine::Endpoint> socket) {
    absl::StatusOr<std::unique_ptr<TlsSession>> tls = NewTlsSession();
    absl::Status status = tls.status();
    if (status.ok()) {
      auto endpoint =
          MakeMeteredEndpoint(engine_, std::move(socket), *std::move(tls), connections_);
      if (endpoint != nullptr) status = server_->AcceptConnectedEndpoint(std::move(endpoint));
    }
    if (!status.ok()) LogWarning(absl::StrCat("a connection was not taken: ", status.message()));
  }

  // Null without TLS.
  absl::StatusOr<std::unique_ptr<TlsSession>> NewTlsSession() {
    if (!credentials_.options().uses_tls()) return nullptr;
    const std::scoped_lock lock(mutex_);
    if (std::shared_ptr<const TlsFiles> files = credentials_.tls(); files != tls_files_) {
      absl::StatusOr<TlsContext> context = MakeTlsContext(*files);
      if (!context.ok()) return context.status();
      tls_context_ = *std::move(context);
      tls_files_ = std::move(files);
    }
    return TlsSession::Make(tls_context_);
  }

  const Credentials& credentials_;
  const std::shared_ptr<Connections> connections_;
  BufferQuota socket_buffers_;  // Of the sockets alone, so gRPC resets no call for it.
  const std::shared_ptr<events::EventEngine> engine_;
  std::unique_ptr<grpc::experimental::PassiveListener> server_;
  std::vector<std::unique_ptr<events::EventEngine::Listener>> listeners_;
  std::vector<std::future<void>> listeners_ended_;

  std::mutex mutex_;
  std::shared_ptr<const TlsFiles> tls_files_;
  TlsContext tls_context_;
};

}  // namespace

std::unique_ptr<Ports> MakeMeteredPorts(const Credentials& credentials,
                                        std::shared_ptr<Connections> connections) {
  return std::make_unique<MeteredPorts>(credentials, std::move(connections));
}

}  // namespace warpstring
