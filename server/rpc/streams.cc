#include "server/rpc/streams.h"

#include <grpcpp/alarm.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "kernels/core/spin.h"
#include "server/rpc/call.h"
#include "server/rpc/error_details.h"
#include "server/rpc/stream_access.h"
#include "server/rpc/stream_envelope.h"
#include "server/rpc/stream_window.h"
#include "server/rpc/wire.h"
#include "warpstring/v1/stream.pb.h"

namespace warpstring {
namespace {

constexpr absl::Duration kLongerThanAnyCompile = absl::Hours(24);

}  // namespace

// One client's stream: a queue of messages, of which all run and the oldest is written. Every event
// changes the state under the lock and then calls Advance, which starts whatever became possible.
class Streams::Stream final : public Reactor {
 public:
  Stream(Streams& owner, grpc::CallbackServerContext& context)
      : owner_(owner),
        context_(context),
        access_(owner.credentials_, context, owner.metrics_),
        window_(owner.service_.limits.at("max-queue-bytes"),
                owner.service_.limits.at("max-unsent-bytes")) {}

  void Start(bool draining) {
    Lock lock(mutex_);
    CheckCredentials();
    if (draining && !ending_) {
      owner_.metrics_.CountCall(absl::StatusCode::kUnavailable, absl::ZeroDuration(), std::nullopt);
      ending_ = ToGrpcStatus(Draining());
    }
    // Some clients send nothing until they have the headers.
    if (!ending_) StartSendInitialMetadata();
    Advance(lock);
  }

  void Drain() {
    Lock lock(mutex_);
    if (!ending_) ending_ = ToGrpcStatus(Draining());
    Advance(lock);
  }

  // Reaches the streams that send nothing, and those that read nothing.
  void ReviewToken() {
    Lock lock(mutex_);
    if (finished_) return;
    CheckCredentials();
    const bool overdue = access_.overdue();
    Advance(lock);
    if (overdue) context_.TryCancel();
  }

  void OnReadDone(bool ok) override {
    const Envelope envelope = ok ? ReadEnvelope(incoming_) : Envelope();
    Lock lock(mutex_);
    reading_ = false;
    if (ok) CheckCredentials();
    if (!ok && !ending_) ending_ = grpc::Status::OK;
    const std::shared_ptr<Message> message = ending_ ? nullptr : Accept(envelope);
    // The next message is read while this one is parsed.
    Advance(lock);
    if (message != nullptr) message->Run();
  }

  void OnWriteDone(bool ok) override {
    if (!ok) OnCancel();
    Lock lock(mutex_);
    writing_ = false;
    const std::shared_ptr<Message> sent = PopOldest();  // Freed without the lock.
    Advance(lock);
  }

  void OnCancel() override {
    Lock lock(mutex_);
    cancelled_ = true;
    ending_ = grpc::Status::CANCELLED;
    const std::vector<std::shared_ptr<Message>> open(messages_.begin(), messages_.end());
    lock.unlock();
    for (const std::shared_ptr<Message>& message : open) message->call.Cancel();
    lock.lock();
    Advance(lock);
  }

  void OnDone() override {
    owner_.Forget(this);
    delete this;
  }

 private:
  using Lock = std::unique_lock<BriefMutex>;

  enum class State : uint8_t { kRunning, kParked, kAnswered };

  // One request and its reply.
  struct Message final : Transport {
    Message(Stream& parent, Envelope opened, const Method* operation)
        : stream(parent),
          envelope(std::move(opened)),
          method(operation),
          share(parent.window_.Enter(static_cast<int64_t>(parent.incoming_.Length()))),
          call(parent.owner_.service_, method ? method->metrics : parent.owner_.metrics_, *this,
               std::min(envelope.timeout, TimeLeft(parent.context_))) {
      request.Swap(&parent.incoming_);
    }

    void Run() {
      if (!envelope.status.ok()) {
        call.Refuse(envelope.status);
        return;
      }
      call.Run(method->make_codec());
      // The scheduler keeps the deadline, but only from when the job reaches it.
      if (envelope.timeout < kLongerThanAnyCompile && call.awaits_patterns()) {
        alarm.emplace().Set(
            std::chrono::system_clock::now() + absl::ToChronoMicroseconds(envelope.timeout),
            [cancel = call.canceller()](bool expired) mutable {
              if (expired) cancel.request_stop();
            });
      }
    }

    int64_t request_bytes() const override { return share.request_bytes; }

    absl::StatusOr<DetachedRows> ParseRequest(RowBuffers& buffers,
                                              google::protobuf::Message& parsed) override {
      return ParseAndFree(request, envelope.offset, envelope.size, buffers, parsed);
    }

    // StreamResponse numbers its results as StreamRequest does its operations.
    void SetResponse(const google::protobuf::Message& response) override {
      SerializeAsField(envelope.operation, response).Swap(&reply);
    }

    void Grow(int64_t bytes) override {
      const Lock lock(stream.mutex_);
      stream.window_.Grow(share, bytes);
    }

    void Park() override { stream.Mark(*this, State::kParked); }

    void End(const absl::Status& status) override {
      if (!status.ok()) {
        request.Clear();
        SerializeAsField(v1::StreamResponse::kErrorFieldNumber, ToErrorDetail(status)).Swap(&reply);
      }
      reply_bytes = static_cast<int64_t>(reply.Length());
      stream.Mark(*this, State::kAnswered);
    }

    Stream& stream;
    const Envelope envelope;
    const Method* const method;  // Null only if the envelope is bad.
    StreamWindow::Share share;
    grpc::ByteBuffer request;
    grpc::ByteBuffer reply;
    int64_t reply_bytes = 0;
    State state = State::kRunning;  // Under the stream's lock.
    Call call;
    std::optional<grpc::Alarm> alarm;
  };

  void Mark(Message& message, State state) {
    Lock lock(mutex_);
    message.state = state;
    Advance(lock);
  }

  // The functions from here on need the lock.

  void CheckCredentials() {
    grpc::Status status = access_.Check();
    if (!status.ok() && !ending_) ending_ = std::move(status);
  }

  std::shared_ptr<Message> Accept(const Envelope& envelope) {
    const auto found = owner_.methods_.find(envelope.operation);
    const Method* method = found == owner_.methods_.end() ? nullptr : &found->second;
    auto message = std::make_shared<Message>(*this, envelope, method);
    if (!messages_.empty()) message->call.set_allowance(message->share.allowance);
    messages_.push_back(message);
    return message;
  }

  std::shared_ptr<Message> PopOldest() {
    std::shared_ptr<Message> oldest = std::move(messages_.front());
    messages_.pop_front();
    window_.Leave(oldest->share, oldest->reply_bytes);
    return oldest;
  }

  bool Is(size_t index, State state) const {
    return index < messages_.size() && messages_[index]->state == state;
  }

  // Releases the lock. Afterwards the stream may be gone, unless gRPC or the owner is the caller.
  void Advance(Lock& lock) {
    while (cancelled_ && !writing_ && Is(0, State::kAnswered)) PopOldest();

    const bool read = !reading_ && !ending_ && window_.has_room();
    if (read) reading_ = true;

    const grpc::ByteBuffer* reply = nullptr;
    grpc::WriteOptions options;
    if (!writing_ && Is(0, State::kAnswered)) {
      writing_ = true;
      reply = &messages_.front()->reply;
      if (Is(1, State::kAnswered)) options.set_buffer_hint();
    }

    std::shared_ptr<Message> resumed;
    if (Is(0, State::kParked)) {
      resumed = messages_.front();
      resumed->state = State::kRunning;
    }

    if (read || reply != nullptr || resumed != nullptr) {
      ++starting_;
      lock.unlock();
      if (read) StartRead(&incoming_);
      if (reply != nullptr) StartWrite(reply, options);
      if (resumed != nullptr) std::exchange(resumed, nullptr)->call.Resume();
      lock.lock();
      --starting_;
    }

    // Finishing also ends a read that is under way.
    const bool finish = ending_ && messages_.empty() && starting_ == 0 && !finished_;
    std::optional<grpc::Status> status;
    if (finish) {
      finished_ = true;
      status = ending_;
    }
    lock.unlock();
    if (status) Finish(*std::move(status));
  }

  Streams& owner_;
  grpc::CallbackServerContext& context_;
  grpc::ByteBuffer incoming_;  // Belongs to the read that is under way.

  BriefMutex mutex_;  // Guards what follows.
  StreamAccess access_;
  StreamWindow window_;
  // Whoever runs or cancels a message shares it, since it may be answered and sent meanwhile.
  std::deque<std::shared_ptr<Message>> messages_;
  std::optional<grpc::Status> ending_;  // Once it is set, no message is accepted.
  int starting_ = 0;                    // Threads that have left the lock to start something.
  bool reading_ = false;
  bool writing_ = false;
  bool cancelled_ = false;
  bool finished_ = false;
};

Streams::Streams(const Credentials& credentials, const ServiceContext& service,
                 MethodMetrics& metrics, std::map<int, Method> methods)
    : credentials_(credentials),
      service_(service),
      metrics_(metrics),
      methods_(std::move(methods)) {
  if (credentials.options().needs_token()) token_reviews_.emplace([this] { ReviewTokens(); });
}

Streams::Reactor* Streams::Open(grpc::CallbackServerContext& context) {
  auto* stream = new Stream(*this, context);
  const std::scoped_lock lock(mutex_);
  open_.insert(stream);
  stream->Start(draining_);
  return stream;
}

void Streams::Drain() {
  const std::scoped_lock lock(mutex_);
  draining_ = true;
  for (Stream* stream : open_) stream->Drain();
}

void Streams::Forget(Stream* stream) {
  const std::scoped_lock lock(mutex_);
  open_.erase(stream);
}

void Streams::ReviewTokens() {
  const std::scoped_lock lock(mutex_);
  for (Stream* stream : open_) stream->ReviewToken();
}

}  // namespace warpstring
