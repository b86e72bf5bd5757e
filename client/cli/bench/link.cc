#include "client/cli/bench/link.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <array>
#include <deque>
#include <optional>
#include <unordered_map>
#include <utility>

#include "client/lib/transport.h"

namespace warpstring::cli::bench {
namespace {

constexpr char kStreamMethod[] = "/warpstring.v1.StringService/Stream";
constexpr std::chrono::seconds kCloseTimeout{1};

// What a completion queue's tag points to.
using Event = std::function<void(bool ok)>;

grpc::Slice Share(const std::shared_ptr<std::string>& bytes) {
  using Owner = std::shared_ptr<std::string>;
  const auto release = [](void* owner) { delete static_cast<Owner*>(owner); };
  return {bytes->data(), bytes->size(), release, new Owner(bytes)};
}

class QueueLink : public Link {
 public:
  explicit QueueLink(Setup setup) : setup_(std::move(setup)), wire_(Share(setup_.wire)) {
    for (const Connection& connection : setup_.connections) {
      stubs_.emplace_back(connection.route.channel);
    }
  }

  ~QueueLink() override {
    queue_.Shutdown();
    void* tag = nullptr;
    bool ok = false;
    while (queue_.Next(&tag, &ok)) {
    }
  }

  bool Poll(std::chrono::nanoseconds wait) final {
    const gpr_timespec deadline =
        wait.count() <= 0 ? gpr_inf_past(GPR_CLOCK_MONOTONIC)
                          : gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                         gpr_time_from_nanos(wait.count(), GPR_TIMESPAN));
    void* tag = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return false;
    (*static_cast<Event*>(tag))(ok);
    return true;
  }

 protected:
  size_t ConnectionOf(size_t slot) const { return slot % stubs_.size(); }

  grpc::ByteBuffer Join(std::string_view request, std::string_view suffix) const {
    const size_t begin = request.data() - setup_.wire->data();
    std::array<grpc::Slice, 2> parts = {wire_.sub(begin, begin + request.size())};
    if (!suffix.empty()) parts[1] = grpc::Slice(suffix.data(), suffix.size());
    return {parts.data(), suffix.empty() ? 1U : 2U};
  }

  void Authorize(size_t connection, grpc::ClientContext& context) const {
    const std::string& token = setup_.connections[connection].token;
    if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
  }

  void Deliver(size_t slot, grpc::ByteBuffer& reply) const {
    if (reply.Valid()) {
      grpc::ProtoBufferReader reader(&reply);
      setup_.on_reply(slot, &reader);
    } else {
      setup_.on_reply(slot, absl::InternalError("the server ended a call without a reply"));
    }
    reply.Clear();
  }

  void Fail(size_t slot, const grpc::Status& status) const {
    const Connection& connection = setup_.connections[ConnectionOf(slot)];
    setup_.on_reply(slot, client::FromGrpc(status, connection.route.target, connection.token));
  }

  const Setup setup_;
  // Each thread has its own, so that they do not contend for its reference count.
  const grpc::Slice wire_;
  std::deque<grpc::GenericStub> stubs_;
  grpc::CompletionQueue queue_;
};

class UnaryLink final : public QueueLink {
 public:
  UnaryLink(Setup setup, std::string method)
      : QueueLink(std::move(setup)), method_(std::move(method)) {}

  void Send(size_t slot, std::string_view request, std::string_view suffix) override {
    Call& call = calls_[slot];
    if (!call.finished) call.finished = [this, slot](bool /*ok*/) { Finish(slot); };
    Authorize(ConnectionOf(slot), call.context.emplace());
    call.reader = stubs_[ConnectionOf(slot)].PrepareUnaryCall(&*call.context, method_,
                                                              Join(request, suffix), &queue_);
    call.reader->StartCall();
    call.reader->Finish(&call.reply, &call.status, &call.finished);
  }

  void Cancel(size_t slot) override { calls_[slot].context->TryCancel(); }

 private:
  struct Call {
    std::optional<grpc::ClientContext> context;
    std::unique_ptr<grpc::GenericClientAsyncResponseReader>
        reader;  // The context holds its memory.
    grpc::ByteBuffer reply;
    grpc::Status status;
    Event finished;
  };

  void Finish(size_t slot) {
    Call& call = calls_[slot];
    if (call.status.ok()) {
      Deliver(slot, call.reply);
    } else {
      call.reply.Clear();
      Fail(slot, call.status);
    }
    call.reader.reset();
    call.context.reset();
  }

  const std::string method_;
  std::unordered_map<size_t, Call> calls_;
};

class StreamLink final : public QueueLink {
 public:
  explicit StreamLink(Setup setup) : QueueLink(std::move(setup)), streams_(stubs_.size()) {
    for (Stream& stream : streams_) {
      stream.started = [this, &stream](bool ok) { OnStarted(stream, ok); };
      stream.written = [this, &stream](bool ok) { OnWritten(stream, ok); };
      stream.read = [this, &stream](bool ok) { OnRead(stream, ok); };
      stream.finished = [this, &stream](bool /*ok*/) { OnFinished(stream); };
    }
  }

  ~StreamLink() override {
    closing_ = true;
    for (Stream& stream : streams_) {
      if (stream.call != nullptr) Advance(stream);
    }
    const auto deadline = std::chrono::steady_clock::now() + kCloseTimeout;
    for (Stream& stream : streams_) {
      while (stream.call != nullptr) {
        if (std::chrono::steady_clock::now() >= deadline) stream.context->TryCancel();
        Poll(std::chrono::milliseconds(10));
      }
    }
  }

  void Send(size_t slot, std::string_view request, std::string_view /*suffix*/) override {
    Stream& stream = streams_[ConnectionOf(slot)];
    stream.slots.push_back(slot);
    stream.unwritten.push_back(request);
    if (stream.call != nullptr) {
      Advance(stream);
      return;
    }
    Authorize(ConnectionOf(slot), stream.context.emplace());
    stream.call = stubs_[ConnectionOf(slot)].PrepareCall(&*stream.context, kStreamMethod, &queue_);
    stream.state = State::kWriting;
    stream.call->StartCall(&stream.started);
  }

  void Cancel(size_t slot) override { streams_[ConnectionOf(slot)].context->TryCancel(); }

 private:
  // gRPC allows one write at a time, and the status can be read only once that has ended.
  enum class State : uint8_t { kIdle, kWriting, kFinishing };

  struct Stream {
    std::optional<grpc::ClientContext> context;
    std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call;  // Null while there is none.
    std::deque<size_t> slots;                                    // In the order of their replies.
    std::deque<std::string_view> unwritten;                      // Of the last of those.
    State state = State::kIdle;
    bool can_write = false;
    bool can_read = false;
    grpc::ByteBuffer reply;
    grpc::Status status;
    Event started;
    Event written;
    Event read;
    Event finished;
  };

  void Advance(Stream& stream) {
    if (stream.state != State::kIdle) return;
    if (!stream.can_read) {
      stream.state = State::kFinishing;
      stream.call->Finish(&stream.status, &stream.finished);
    } else if (stream.can_write && !stream.unwritten.empty()) {
      grpc::WriteOptions options;
      // Lets the messages that are waiting share one system call.
      if (stream.unwritten.size() > 1) options.set_buffer_hint();
      stream.state = State::kWriting;
      stream.call->Write(Join(stream.unwritten.front(), {}), options, &stream.written);
      stream.unwritten.pop_front();
    } else if (stream.can_write && closing_) {
      stream.state = State::kWriting;
      stream.can_write = false;
      stream.call->WritesDone(&stream.written);
    }
  }

  void OnStarted(Stream& stream, bool ok) {
    stream.can_read = stream.can_write = ok;
    if (ok) stream.call->Read(&stream.reply, &stream.read);
    OnWritten(stream, ok);
  }

  void OnWritten(Stream& stream, bool ok) {
    stream.state = State::kIdle;
    if (!ok) stream.can_write = false;
    Advance(stream);
  }

  void OnRead(Stream& stream, bool ok) {
    if (ok && stream.slots.size() > stream.unwritten.size()) {
      Deliver(stream.slots.front(), stream.reply);
      stream.slots.pop_front();
      stream.call->Read(&stream.reply, &stream.read);
      return;
    }
    if (ok) stream.context->TryCancel();  // A reply to nothing: the order is lost.
    stream.can_read = false;
    Advance(stream);
  }

  void OnFinished(Stream& stream) {
    if (stream.status.ok()) {
      stream.status = {grpc::StatusCode::UNAVAILABLE, "the server ended a stream without a reply"};
    }
    for (const size_t slot : stream.slots) Fail(slot, stream.status);
    stream.slots.clear();
    stream.unwritten.clear();
    stream.reply.Clear();
    stream.call.reset();
    stream.context.reset();
  }

  std::vector<Stream> streams_;
  bool closing_ = false;
};

}  // namespace

std::unique_ptr<Link> Link::Unary(Setup setup, std::string method) {
  return std::make_unique<UnaryLink>(std::move(setup), std::move(method));
}

std::unique_ptr<Link> Link::Streaming(Setup setup) {
  return std::make_unique<StreamLink>(std::move(setup));
}

}  // namespace warpstring::cli::bench
