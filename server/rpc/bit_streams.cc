#include "server/rpc/bit_streams.h"

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/bits/bit_session.h"
#include "server/rpc/bit_messages.h"
#include "server/rpc/call.h"
#include "server/rpc/wire.h"

namespace warpstring {
namespace {

// Reading a little ahead lets one message be parsed while another runs and a third is written. The
// last message or reply to enter may overfill the window.
constexpr size_t kBitWindowMessages = 4;
constexpr int64_t kBitWindowBytes = 1 << 20;

absl::Status IdleTooLong(absl::Duration limit) {
  return MakeError(absl::StatusCode::kAborted,
                   absl::StrCat("the buffer was freed after ", absl::ToInt64Seconds(limit),
                                " idle seconds (--bit-idle-seconds); open it again"),
                   {.reason = "IDLE_TOO_LONG"});
}

// A queue of messages, of which those at the front are answered and at most one runs.
class BitStream final : public OpenStream {
 public:
  explicit BitStream(Basis& basis)
      : OpenStream(basis),
        session_(std::make_unique<BitSession>(service_.scheduler, service_.bits, account_,
                                              service_.limits.at("max-response-bytes"),
                                              metrics_.name(), cancel_.get_token())),
        active_at_(Now()) {}

  void OnMessage(bool ok) override {
    Lock lock(mutex_);
    if (Accepts(ok) && !service_.gate.TryEnter()) ending_ = ToGrpcStatus(Draining());
    std::unique_ptr<Message> message;
    if (!ending_) {
      active_at_ = Now();
      parsing_ = true;
      lock.unlock();
      message = std::make_unique<Message>(service_, account_, incoming_);
      lock.lock();
      parsing_ = false;
      held_bytes_ += message->bytes;
      waiting_.push_back(std::move(message));
    }
    reading_ = false;
    Advance(lock);
  }

  void OnWriteDone(bool ok) override {
    if (!ok) OnCancel();
    Lock lock(mutex_);
    writing_ = false;
    active_at_ = Now();
    const std::unique_ptr<Message> sent = std::move(answered_.front());  // Freed without the lock.
    answered_.pop_front();
    held_bytes_ -= sent->bytes;
    unsent_bytes_ -= sent->bytes;
    Advance(lock);
  }

  void OnCancel() override {
    Lock lock(mutex_);
    Abandon(absl::CancelledError("the call was cancelled"));
    cancelled_ = true;
    lock.unlock();
    cancel_.request_stop();
    lock.lock();
    Advance(lock);
  }

 private:
  // One request and its reply. It has entered the gate, and so holds up a drain.
  struct Message {
    Message(const ServiceContext& service, Account& client, grpc::ByteBuffer& wire)
        : gate(service.gate),
          arrival(service.scheduler.clock().Now()),
          bytes(static_cast<int64_t>(wire.Length())),
          request(DecodeBitMessage(wire, service, &client)) {}
    Message(const Message&) = delete;
    Message& operator=(const Message&) = delete;
    ~Message() {
      request.room = {};  // Before a drain can end, and the scheduler with it.
      quota.reset();
      gate.Leave();
    }

    CallGate& gate;
    const absl::Time arrival;
    int64_t bytes;  // Of the request, and then of the reply.
    BitSession::Message request;
    grpc::ByteBuffer reply;
    std::shared_ptr<ReplyQuota> quota;
  };

  absl::Time Now() const { return service_.scheduler.clock().Now(); }

  void Count(const Message& message, absl::StatusCode code,
             std::optional<absl::Duration> queue_time) const {
    // A client whose deadline passes just cancels, a little before our copy of it is due.
    if (code == absl::StatusCode::kCancelled && TimeLeft(context_) < absl::Milliseconds(20)) {
      code = absl::StatusCode::kDeadlineExceeded;
    }
    metrics_.CountCall(code, Now() - message.arrival, queue_time);
  }

  void OnResult(Message& message, BitSession::Result result) {
    Answer& answer = result.answer;
    if (!result.ends_stream) EncodeBitResult(message.request.script, result).Swap(&message.reply);
    message.quota = std::move(answer.quota);
    message.request = {};
    answer.columns = {};
    const bool queued =
        answer.execution.queue_time > absl::ZeroDuration() || answer.execution.batch_requests > 0;
    Count(message, answer.status.code(),
          queued ? std::optional(answer.execution.queue_time) : std::nullopt);

    Lock lock(mutex_);
    active_at_ = Now();
    held_bytes_ -= message.bytes;
    if (result.ends_stream) {
      Abandon(answer.status);
      running_.reset();
    } else {
      message.bytes = static_cast<int64_t>(message.reply.Length());
      held_bytes_ += message.bytes;
      unsent_bytes_ += message.bytes;
      answered_.push_back(std::move(running_));
    }
    Advance(lock);
  }

  // The functions from here on need the lock.

  void Inspect() override {
    if (running_) return;
    const absl::Duration idle_time = service_.bits.options.idle_time;
    if (session_ != nullptr && session_->lost()) {
      metrics_.CountCall(absl::StatusCode::kAborted, absl::ZeroDuration(), std::nullopt);
      Abandon(StateLost());
    } else if (Now() - active_at_ > idle_time) {
      Abandon(IdleTooLong(idle_time));
      Dismiss();
    }
  }

  // No further message runs. This outranks a gentler end, which would promise their replies.
  void Abandon(const absl::Status& cause) {
    if (abandoned_) return;
    abandoned_ = cause.code();
    ending_ = ToGrpcStatus(cause);
  }

  void Advance(Lock& lock) override {
    if (abandoned_) {
      for (const std::unique_ptr<Message>& message : waiting_) {
        Count(*message, *abandoned_, std::nullopt);
      }
      waiting_.clear();
    }
    if (cancelled_ && !writing_) answered_.clear();

    Message* next = nullptr;
    if (!running_ && !waiting_.empty() && unsent_bytes_ < kBitWindowBytes) {
      running_ = std::move(waiting_.front());
      waiting_.pop_front();
      next = running_.get();
    }
    // The buffer goes at once, however long the last replies take to leave.
    const bool all_run = ending_ && !parsing_ && !running_ && waiting_.empty();
    std::unique_ptr<BitSession> closed = all_run ? std::move(session_) : nullptr;

    const bool read = !reading_ && !ending_ && held_bytes_ < kBitWindowBytes &&
                      waiting_.size() + answered_.size() + (running_ ? 1 : 0) < kBitWindowMessages;
    if (read) reading_ = true;
    const grpc::ByteBuffer* reply = nullptr;
    if (!writing_ && !answered_.empty()) {
      writing_ = true;
      reply = &answered_.front()->reply;
    }

    if (next != nullptr || closed != nullptr || read || reply != nullptr) {
      BitSession* const session = session_.get();
      StartUnlocked(lock, [&] {
        closed.reset();
        if (next != nullptr) {
          session->Run(next->request, [this, next](BitSession::Result result) {
            OnResult(*next, std::move(result));
          });
        }
        if (reply != nullptr) StartWrite(reply);
        if (read) StartRead(&incoming_);
      });
    }
    UnlockAndFinishIf(lock, session_ == nullptr && answered_.empty());
  }

  std::stop_source cancel_;

  std::unique_ptr<BitSession> session_;  // Null once no message will run any more.
  std::deque<std::unique_ptr<Message>> waiting_;
  std::unique_ptr<Message> running_;  // It and the session belong to whoever runs it.
  std::deque<std::unique_ptr<Message>> answered_;
  int64_t held_bytes_ = 0;    // In all three.
  int64_t unsent_bytes_ = 0;  // In the last.
  absl::Time active_at_;
  std::optional<absl::StatusCode> abandoned_;
  bool reading_ = false;
  bool parsing_ = false;
  bool writing_ = false;
  bool cancelled_ = false;
};

}  // namespace

OpenStream* NewBitStream(OpenStream::Basis& basis) { return new BitStream(basis); }

}  // namespace warpstring
