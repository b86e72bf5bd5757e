#include "server/rpc/open_streams.h"

#include <utility>
#include <vector>

#include "server/rpc/call.h"
#include "server/rpc/inflate.h"
#include "server/rpc/security.h"

namespace warpstring {
namespace {

constexpr std::chrono::seconds kLastReadTime{2};

// One whose client has left was not refused, and counts only by its messages.
grpc::Status RefuseStream(const absl::Status& cause, MethodMetrics& metrics) {
  return absl::IsCancelled(cause) ? grpc::Status::CANCELLED : CountRefusal(cause, metrics);
}

}  // namespace

OpenStream::OpenStream(Basis& basis)
    : service_(basis.owner.reception_.service()),
      context_(basis.context),
      metrics_(basis.metrics),
      account_(basis.pass.account()),
      owner_(basis.owner),
      pass_(std::move(basis.pass)),
      tokens_(std::move(basis.tokens)) {}

void OpenStream::Start(bool draining) {
  Lock lock(mutex_);
  if (draining) {
    ending_ = CountRefusal(Draining(), metrics_);
  } else {
    StartSendInitialMetadata();  // Some clients send nothing until they have the headers.
  }
  Advance(lock);
}

void OpenStream::Drain() {
  Lock lock(mutex_);
  if (!ending_) ending_ = ToGrpcStatus(Draining());
  Advance(lock);
}

bool OpenStream::IsDismissed() {
  const Lock lock(mutex_);
  return finished_ || cancel_at_;
}

void OpenStream::Shed() {
  Lock lock(mutex_);
  if (!ending_) ending_ = CountRefusal(ReceiveFull(), metrics_);
  Dismiss();
  Advance(lock);
}

void OpenStream::Review() {
  Lock lock(mutex_);
  if (finished_) return;
  CheckToken();
  Inspect();
  const bool overdue = cancel_at_ && std::chrono::steady_clock::now() > *cancel_at_;
  Advance(lock);
  if (overdue) context_.TryCancel();
}

void OpenStream::OnReadDone(bool ok) {
  if (ok && IsCompressed(incoming_)) {
    Decompress();
  } else {
    OnMessage(ok);
  }
}

void OpenStream::Decompress() {
  Lock lock(mutex_);
  if (ending_) {
    lock.unlock();
    OnMessage(false);
    return;
  }
  ++starting_;
  lock.unlock();
  owner_.reception_.Decompress(pass_, context_, incoming_,
                               [this](const absl::Status& status) { OnDecompressed(status); });
}

void OpenStream::OnDecompressed(const absl::Status& status) {
  Lock lock(mutex_);
  if (!status.ok() && !ending_) ending_ = RefuseStream(status, metrics_);
  lock.unlock();
  OnMessage(status.ok());
  lock.lock();
  --starting_;
  Advance(lock);
}

void OpenStream::OnDone() {
  owner_.Forget(this);
  delete this;
}

bool OpenStream::Accepts(bool read_ok) {
  if (read_ok) CheckToken();
  if (!read_ok && !ending_) ending_ = grpc::Status::OK;
  return !ending_;
}

void OpenStream::CheckToken() {
  if (tokens_ == nullptr || cancel_at_) return;
  std::shared_ptr<const TokenSet> tokens = owner_.reception_.credentials().tokens();
  if (tokens == tokens_) return;
  tokens_ = std::move(tokens);
  const absl::Status status = warpstring::CheckToken(*tokens_, context_);
  if (status.ok()) return;
  grpc::Status refusal = CountRefusal(status, metrics_);
  if (!ending_) ending_ = std::move(refusal);
  Dismiss();
}

void OpenStream::Dismiss() {
  if (!cancel_at_) cancel_at_ = std::chrono::steady_clock::now() + kLastReadTime;
}

void OpenStream::StartUnlocked(Lock& lock, absl::FunctionRef<void()> start) {
  ++starting_;
  lock.unlock();
  start();
  lock.lock();
  --starting_;
}

void OpenStream::UnlockAndFinishIf(Lock& lock, bool nothing_owed) {
  std::optional<grpc::Status> status;
  if (ending_ && nothing_owed && starting_ == 0 && !std::exchange(finished_, true))
    status = ending_;
  lock.unlock();
  if (status) Finish(*std::move(status));
}

StreamReactor* OpenStreams::Open(grpc::CallbackServerContext& context, MethodMetrics& metrics,
                                 absl::FunctionRef<OpenStream*(OpenStream::Basis&)> make) {
  std::shared_ptr<const TokenSet> tokens = reception_.credentials().tokens();
  absl::StatusOr<Callers::Pass> pass =
      reception_.Admit(context, CallKind::kStream, absl::InfiniteDuration());
  if (!pass.ok())
    return new Refusal<StreamReactor>(reception_, context, RefuseStream(pass.status(), metrics));
  OpenStream::Basis basis = {*this, context, metrics, *std::move(pass), std::move(tokens)};
  OpenStream* stream = make(basis);
  const std::scoped_lock lock(mutex_);
  stream->number_ = ++last_number_;
  open_.emplace(stream->number_, stream);
  stream->Start(draining_);
  return stream;
}

void OpenStreams::Drain() {
  const std::scoped_lock lock(mutex_);
  draining_ = true;
  for (const auto& [number, stream] : open_) stream->Drain();
}

bool OpenStreams::Shed(uint64_t connection, bool all) {
  std::vector<OpenStream*> shed;
  const std::scoped_lock lock(mutex_);
  for (const auto& [number, stream] : open_) {
    if (stream->pass_.connection() == connection && !stream->IsDismissed()) shed.push_back(stream);
  }
  for (size_t i = all ? 0 : shed.size() / 2; i < shed.size(); ++i) shed[i]->Shed();
  return !shed.empty();
}

void OpenStreams::Review() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [number, stream] : open_) stream->Review();
}

void OpenStreams::Forget(OpenStream* stream) {
  const std::scoped_lock lock(mutex_);
  open_.erase(stream->number_);
}

}  // namespace warpstring
