#include "warpstring/bit_buffer.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/generic/generic_stub.h>

#include <chrono>
#include <deque>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/lib/dispatcher.h"
#include "client/lib/server_errors.h"
#include "client/lib/transport.h"

namespace warpstring {
namespace {

absl::Status BitBufferClosed() { return absl::AbortedError("the buffer is closed; open it again"); }

}  // namespace

// One EditBits call, driven by whichever thread waits on it. A read is always under way, so a
// caller who sends many messages before receiving any never blocks the server.
class BitBuffer::Link {
 public:
  Link(const client::Route& route, const std::string& token)
      : target_(route.target), token_(token), stub_(route.channel) {
    if (!token.empty()) context_.AddMetadata("authorization", "Bearer " + token);
    call_ = stub_.PrepareCall(&context_, method_, &queue_);
    call_->StartCall(&starting_);
  }

  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  ~Link() {
    context_.TryCancel();
    WaitUntil({absl::InfiniteFuture(), {}}, [] { return false; });
    queue_.Shutdown();
    void* tag = nullptr;
    bool ok = false;
    while (queue_.Next(&tag, &ok)) {
    }
  }

  // If the call ends meanwhile, Read says why.
  void Write(const std::string& request, const client::CallLimit& limit) {
    WaitUntil(limit, [this] { return !starting_; });
    if (broken_) return;
    writing_ = true;
    const grpc::Slice slice(request);
    call_->Write(grpc::ByteBuffer(&slice, 1), &writing_);
    WaitUntil(limit, [this] { return !writing_ && !broken_; });
  }

  // An error means that the call has ended.
  absl::StatusOr<BitResults> Read(const client::CallLimit& limit) {
    WaitUntil(limit, [this] { return !replies_.empty(); });
    if (replies_.empty()) return Ending();
    std::vector<grpc::Slice> slices;
    std::string wire;
    wire.reserve(replies_.front().Length());
    const bool dumped = replies_.front().Dump(&slices).ok();
    replies_.pop_front();
    for (const grpc::Slice& slice : slices) {
      wire.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
    }
    std::optional<BitResults> reply = BitResults::Parse(std::move(wire));
    if (!dumped || !reply) return absl::InternalError("the server's reply is malformed");
    return *std::move(reply);
  }

  // Whether there is nothing more to read.
  bool exhausted() const { return !given_up_.ok() || (ended_ && replies_.empty()); }

  absl::Status Ending() const {
    if (!given_up_.ok()) return given_up_;
    if (status_.ok()) return absl::InternalError("the server ended the stream without a reply");
    return client::FromGrpc(status_, target_, token_);
  }

 private:
  // Or until the call has ended.
  template <typename Condition>
  void WaitUntil(const client::CallLimit& limit, Condition holds) {
    const std::stop_callback cancel(limit.stop, [this] { context_.TryCancel(); });
    while (!ended_ && !holds()) {
      void* tag = nullptr;
      bool ok = false;
      const absl::Time deadline = given_up_.ok() ? limit.deadline : absl::InfiniteFuture();
      if (queue_.AsyncNext(&tag, &ok, absl::ToChronoTime(deadline)) ==
          grpc::CompletionQueue::GOT_EVENT) {
        Handle(tag, ok);
      } else {
        given_up_ = absl::DeadlineExceededError(target_ + " did not answer in time");
        context_.TryCancel();
      }
    }
    if (limit.stop.stop_requested())
      given_up_.Update(absl::CancelledError("the call was cancelled"));
  }

  void Handle(void* tag, bool ok) {
    if (!ok) broken_ = true;
    if (tag == &writing_) {
      writing_ = false;
    } else if (tag == &ended_) {
      ended_ = true;
    } else if (!ok) {
      call_->Finish(&status_, &ended_);
    } else {
      if (!std::exchange(starting_, false)) replies_.emplace_back().Swap(&incoming_);
      call_->Read(&incoming_, &incoming_);
    }
  }

  const std::string target_;
  const std::string token_;
  const std::string method_ = client::MethodPath("EditBits");
  grpc::GenericStub stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  grpc::ByteBuffer incoming_;
  std::deque<grpc::ByteBuffer> replies_;
  grpc::Status status_;
  absl::Status given_up_;
  bool broken_ = false;
  // The addresses of these are the tags of their events.
  bool starting_ = true;
  bool writing_ = false;
  bool ended_ = false;
};

BitBuffer::BitBuffer(std::shared_ptr<client::Dispatcher> dispatcher)
    : dispatcher_(std::move(dispatcher)) {}
BitBuffer::BitBuffer(BitBuffer&& other) noexcept = default;
BitBuffer& BitBuffer::operator=(BitBuffer&& other) noexcept = default;
BitBuffer::~BitBuffer() = default;

absl::StatusOr<BitBuffer> BitBuffer::Open(const Client& client, std::string_view data,
                                          std::optional<int64_t> size_bits,
                                          const client::CallOptions& options) {
  v1::EditBitsRequest request;
  request.mutable_open()->set_data(std::string(data));
  if (size_bits.has_value()) request.mutable_open()->set_size_bits(*size_bits);
  const client::Transport& transport = client.dispatcher_->transport();
  const client::CallLimit limit = transport.Begin(options);
  BitBuffer buffer(client.dispatcher_);
  const auto open = [&](const client::Route& route, const std::string& token) {
    buffer.link_ = std::make_unique<Link>(route, token);
    buffer.link_->Write(request.SerializeAsString(), limit);
    const absl::StatusOr<BitResults> reply = buffer.link_->Read(limit);
    if (reply.ok()) buffer.size_bits_ = reply->rest_.size_bits();
    return reply.status();
  };
  if (absl::Status status = transport.Retry(open, data.size(), limit); !status.ok()) return status;
  return buffer;
}

absl::StatusOr<BitResults> BitBuffer::Apply(const BitOps& ops, const client::CallOptions& options) {
  if (!is_open()) return BitBufferClosed();
  if (unanswered_ > 0) {
    return absl::FailedPreconditionError("Apply must wait until each Send has had its Receive");
  }
  const client::CallLimit limit = dispatcher_->transport().Begin(options);
  if (absl::Status status = Send(ops, options); !status.ok()) return status;
  return Receive({.timeout = limit.deadline - absl::Now(), .stop = options.stop});
}

absl::Status BitBuffer::Send(const BitOps& ops, const client::CallOptions& options) {
  if (!is_open()) return BitBufferClosed();
  link_->Write(ops.wire(), dispatcher_->transport().Begin(options));
  if (link_->exhausted()) return Close(link_->Ending());
  ++unanswered_;
  return absl::OkStatus();
}

absl::StatusOr<BitResults> BitBuffer::Receive(const client::CallOptions& options) {
  if (!is_open()) return BitBufferClosed();
  if (unanswered_ == 0) return absl::FailedPreconditionError("Receive needs an earlier Send");
  --unanswered_;
  absl::StatusOr<BitResults> reply = link_->Read(dispatcher_->transport().Begin(options));
  if (!reply.ok()) return Close(reply.status());
  size_bits_ = reply->rest_.size_bits();
  if (!reply->rest_.has_error()) return reply;
  const v1::ErrorDetail& error = reply->rest_.error();
  return client::DetailedError(static_cast<absl::StatusCode>(error.code()), error.message(), error);
}

// UNAVAILABLE would ask for the message again, which a drain or a lost connection rules out.
absl::Status BitBuffer::Close(const absl::Status& cause) {
  link_.reset();
  if (!absl::IsUnavailable(cause)) return cause;
  v1::ErrorDetail detail;
  detail.set_reason("BUFFER_LOST");
  return client::DetailedError(absl::StatusCode::kAborted,
                               absl::StrCat("the buffer was lost: ", cause.message()), detail);
}

}  // namespace warpstring
