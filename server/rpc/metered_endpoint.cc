#include "server/rpc/metered_endpoint.h"

#include <grpc/slice.h>
#include <sys/un.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <mutex>
#include <string>
#include <utility>

#include "absl/hash/hash.h"
#include "kernels/core/spin.h"
#include "server/net/frame_meter.h"
#include "server/rpc/pipe.h"
#include "server/rpc/tls_pipe.h"

namespace warpstring {
namespace {

// A call can learn nothing of its endpoint but the peer's address, so that is made of the id.
constexpr std::string_view kPeerPrefix = "unix:";

EventEngine::ResolvedAddress AddressOf(uint64_t id) {
  sockaddr_un name{.sun_family = AF_UNIX};
  std::to_string(id).copy(name.sun_path, sizeof(name.sun_path) - 1);
  return {reinterpret_cast<const sockaddr*>(&name), sizeof(name)};
}

constexpr int64_t kMostBufferBytes = 64 << 10;

// Charges the buffers that a pipe reads into. It fills one after another, and hands out parts of
// them. Any part keeps the whole alive, so the whole counts, from when the next one is begun.
class BufferMeter {
 public:
  // Gives `part` an owner that knows when the last part of its buffer is freed.
  void Adopt(grpc_slice& part, const std::shared_ptr<Connection>& connection) {
    const auto size = static_cast<int64_t>(GRPC_SLICE_LENGTH(part));
    if (part.refcount == nullptr) {
      copied_ = std::min(copied_ + size, kMostBufferBytes);
      return;
    }
    if (buffer_ == nullptr || buffer_->original.c_slice().refcount != part.refcount) {
      if (buffer_ != nullptr) buffer_->charge.emplace(connection, buffer_->bytes + copied_);
      buffer_ = new Buffer{.original = Slice(grpc_slice_ref(part))};
      const auto free = [](void* buffer) { delete static_cast<Buffer*>(buffer); };
      owner_ = Slice(grpc_slice_new_with_user_data(nullptr, 0, free, buffer_));
    }
    buffer_->bytes += size + std::exchange(copied_, 0);
    const Slice replaced(part);
    part.refcount = grpc_slice_ref(owner_.c_slice()).refcount;
  }

 private:
  struct Buffer {
    Slice original;
    int64_t bytes = 0;
    std::optional<Connection::Charge> charge;
  };

  Buffer* buffer_ = nullptr;  // The latest, which `owner_` keeps.
  Slice owner_;
  // A part of a few bytes is a copy, and does not say which buffer it has used up: the latest one,
  // or the next. These are the bytes of such parts since the last that did.
  int64_t copied_ = 0;
};

// The part of an endpoint that lasts until its last read and write have ended.
class Traffic final : public Connection::Socket, public std::enable_shared_from_this<Traffic> {
 public:
  explicit Traffic(std::shared_ptr<Pipe> socket) : socket_(std::move(socket)) {}

  void Attach(std::shared_ptr<Connection> connection, std::shared_ptr<Pipe> text) {
    connection_ = std::move(connection);
    text_ = std::move(text);
    frames_.emplace(connection_);
  }

  bool Read(Pipe::Done done, SliceBuffer* buffer, Pipe::ReadArgs args) {
    std::shared_ptr<Traffic> self =
        shared_from_this();  // The endpoint may go once a read has ended.
    read_done_ = std::move(done);
    if (!closed_ && !connection_->MayRead()) {
      buffer->Clear();
      paused_ = true;
      connection_->Pause();
      if (closed_) Resume();
      return false;
    }
    auto on_read = [self = std::move(self), buffer](const absl::Status& status) {
      if (status.ok()) self->Charge(*buffer);
      self->EndRead(status);
    };
    if (!text_->Read(std::move(on_read), buffer, args)) return false;
    read_done_ = nullptr;
    Charge(*buffer);
    return true;
  }

  bool Write(Pipe::Done done, SliceBuffer* data, Pipe::WriteArgs args) {
    {
      const std::scoped_lock lock(frames_mutex_);
      for (size_t i = 0; i < data->Count(); ++i) frames_->Write(View((*data)[i]));
    }
    write_done_ = std::move(done);
    auto on_written = [self = shared_from_this()](const absl::Status& status) {
      self->EndWrite()(status);
    };
    if (!text_->Write(std::move(on_written), data, std::move(args))) return false;
    EndWrite();
    return true;
  }

  void Resume() override {
    if (!paused_.exchange(false)) return;
    socket_->engine()->Run([self = shared_from_this()] { self->EndRead(absl::OkStatus()); });
  }

  // gRPC finds out when its read fails.
  void Close() override {
    socket_->Close();
    closed_ = true;
    Resume();
  }

 private:
  void EndRead(const absl::Status& status) { std::exchange(read_done_, nullptr)(status); }

  void Charge(SliceBuffer& buffer) {
    const grpc_slice_buffer& read = *buffer.c_slice_buffer();
    for (size_t i = 0; i < read.count; ++i) buffers_.Adopt(read.slices[i], connection_);
    const std::scoped_lock lock(frames_mutex_);
    for (size_t i = 0; i < buffer.Count(); ++i) frames_->Read(View(buffer[i]));
  }

  Pipe::Done EndWrite() {
    const std::scoped_lock lock(frames_mutex_);
    frames_->EndWrite();
    return std::exchange(write_done_, nullptr);
  }

  const std::shared_ptr<Pipe> socket_;
  std::atomic<bool> paused_ = false;
  std::atomic<bool> closed_ = false;
  std::shared_ptr<Connection> connection_;
  std::shared_ptr<Pipe> text_;

  // These belong to the read or the write that is under way.
  Pipe::Done read_done_;
  Pipe::Done write_done_;
  BufferMeter buffers_;

  BriefMutex frames_mutex_;
  std::optional<FrameMeter> frames_;
};

class MeteredEndpoint final : public EventEngine::Endpoint {
 public:
  MeteredEndpoint(std::shared_ptr<Connections> connections, std::shared_ptr<Connection> connection,
                  std::shared_ptr<Traffic> traffic, std::shared_ptr<Pipe> text,
                  const EventEngine::ResolvedAddress& local)
      : connections_(std::move(connections)),
        connection_(std::move(connection)),
        traffic_(std::move(traffic)),
        text_(std::move(text)),
        local_(local),
        peer_(AddressOf(connection_->id())) {
    traffic_->Attach(connection_, text_);
  }

  ~MeteredEndpoint() override {
    connections_->Remove(*connection_);
    text_->Close();
    traffic_->Close();
  }

  bool Read(Pipe::Done done, SliceBuffer* buffer, ReadArgs args) override {
    return traffic_->Read(std::move(done), buffer, args);
  }

  bool Write(Pipe::Done done, SliceBuffer* data, WriteArgs args) override {
    return traffic_->Write(std::move(done), data, std::move(args));
  }

  const EventEngine::ResolvedAddress& GetPeerAddress() const override { return peer_; }
  const EventEngine::ResolvedAddress& GetLocalAddress() const override { return local_; }
  std::shared_ptr<TelemetryInfo> GetTelemetryInfo() const override { return nullptr; }

 private:
  const std::shared_ptr<Connections> connections_;
  const std::shared_ptr<Connection> connection_;
  const std::shared_ptr<Traffic> traffic_;
  const std::shared_ptr<Pipe> text_;
  const EventEngine::ResolvedAddress local_;
  const EventEngine::ResolvedAddress peer_;
};

}  // namespace

std::unique_ptr<EventEngine::Endpoint> MakeMeteredEndpoint(
    std::shared_ptr<EventEngine> engine, std::unique_ptr<EventEngine::Endpoint> socket,
    std::unique_ptr<TlsSession> tls, std::shared_ptr<Connections> connections) {
  const EventEngine::ResolvedAddress local = socket->GetLocalAddress();
  std::shared_ptr<Pipe> pipe = std::make_shared<SocketPipe>(std::move(engine), std::move(socket));
  auto traffic = std::make_shared<Traffic>(pipe);
  std::shared_ptr<Connection> connection = connections->Add(traffic);
  if (connection == nullptr) return nullptr;
  if (tls != nullptr) {
    pipe = MakeTlsPipe(std::move(pipe), std::move(tls),
                       [connection](const std::optional<std::string>& digest) {
                         if (digest) connection->set_certificate(absl::HashOf(*digest));
                       });
  }
  return std::make_unique<MeteredEndpoint>(std::move(connections), std::move(connection),
                                           std::move(traffic), std::move(pipe), local);
}

std::optional<uint64_t> ConnectionIdOf(std::string_view peer) {
  if (!peer.starts_with(kPeerPrefix)) return std::nullopt;
  uint64_t id = 0;
  const char* const end = peer.data() + peer.size();
  const auto [rest, error] = std::from_chars(peer.data() + kPeerPrefix.size(), end, id);
  return error == std::errc() && rest == end ? std::optional(id) : std::nullopt;
}

}  // namespace warpstring
