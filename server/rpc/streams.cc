#include "server/rpc/streams.h"

#include <grpcpp/alarm.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "server/rpc/call.h"
#include "server/rpc/error_details.h"
#include "server/rpc/stream_envelope.h"
#include "server/rpc/stream_window.h"
#include "server/rpc/wire.h"
#include "warpstring/v1/stream.pb.h"

namespace warpstring {
namespace {

constexpr absl::Duration kLongerThanAnyCompile = absl::Hours(24);

// A queue of messages, of which all run and the oldest is written.
class MessageStream final : public OpenStream {
 public:
  MessageStream(Basis& basis, const std::map<int, Method>& methods)
      : OpenStream(basis),
        methods_(methods),
        window_(service_.limits.at("max-queue-bytes"), service_.limits.at("max-unsent-bytes")) {}

  void OnMessage(bool ok) override {
    const Envelope envelope = ok ? ReadEnvelope(incoming_) : Envelope();
    Lock lock(mutex_);
    reading_ = false;
    const std::shared_ptr<Message> message = Accepts(ok) ? Accept(envelope) : nullptr;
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

 private:
  enum class State : uint8_t { kRunning, kParked, kAnswered };

  // One request and its reply.
  struct Message final : Transport {
    Message(MessageStream& parent, Envelope opened, const Method* operation)
        : stream(parent),
          envelope(std::move(opened)),
          method(operation),
          share(parent.window_.Enter(static_cast<int64_t>(parent.incoming_.Length()))),
          call(parent.service_, method ? method->metrics : parent.metrics_, *this,
               std::min(envelope.timeout, TimeLeft(parent.context_)), &parent.account_) {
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

    ParsedSize Measure(const google::protobuf::Descriptor& type) override {
      return MeasureMessage(request, envelope.offset, envelope.size, type);
    }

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

    MessageStream& stream;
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

  std::shared_ptr<Message> Accept(const Envelope& envelope) {
    const auto found = methods_.find(envelope.operation);
    const Method* method = found == methods_.end() ? nullptr : &found->second;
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

  void Advance(Lock& lock) override {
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
      StartUnlocked(lock, [&] {
        if (read) StartRead(&incoming_);
        if (reply != nullptr) StartWrite(reply, options);
        if (resumed != nullptr) std::exchange(resumed, nullptr)->call.Resume();
      });
    }
    UnlockAndFinishIf(lock, messages_.empty());
  }

  const std::map<int, Method>& methods_;

  StreamWindow window_;
  // Whoever runs or cancels a message shares it, since it may be answered and sent meanwhile.
  std::deque<std::shared_ptr<Message>> messages_;
  bool reading_ = false;
  bool writing_ = false;
  bool cancelled_ = false;
};

}  // namespace

OpenStream* NewMessageStream(OpenStream::Basis& basis, const std::map<int, Method>& methods) {
  return new MessageStream(basis, methods);
}

}  // namespace warpstring
