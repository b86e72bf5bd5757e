#include "server/rpc/tls_pipe.h"

#include <grpc/slice.h>

#include <mutex>
#include <string_view>
#include <utility>

#include "kernels/core/error.h"

namespace warpstring {
namespace {

constexpr size_t kTextBufferBytes = 64 << 10;
// A record's header, tag and nonce, and some to spare.
constexpr size_t kRecordOverheadBytes = 64;

Slice ToSlice(std::string bytes) {
  auto* owner = new std::string(std::move(bytes));
  const auto free = [](void* string) { delete static_cast<std::string*>(string); };
  return Slice(grpc_slice_new_with_user_data(owner->data(), owner->size(), free, owner));
}

class TlsPipe final : public Pipe, public std::enable_shared_from_this<TlsPipe> {
 public:
  using OnEstablished = absl::AnyInvocable<void(const std::optional<std::string>&)>;

  TlsPipe(std::shared_ptr<Pipe> wire, std::unique_ptr<TlsSession> session,
          OnEstablished on_established)
      : Pipe(wire->engine()),
        wire_(std::move(wire)),
        on_established_(std::move(on_established)),
        session_(std::move(session)) {}

  bool Read(Done done, SliceBuffer* buffer, ReadArgs /*args*/) override {
    buffer->Clear();
    if (!read_failure_.ok()) return CallLater(std::move(done), read_failure_);
    read_done_ = std::move(done);
    read_buffer_ = buffer;
    auto on_received = [self = shared_from_this()](const absl::Status& status) {
      if (status.ok()) self->DecryptReceived();
      std::exchange(self->read_done_, nullptr)(status);
    };
    if (!wire_->Read(std::move(on_received), &received_, {})) return false;
    read_done_ = nullptr;
    DecryptReceived();
    return true;
  }

  bool Write(Done done, SliceBuffer* data, WriteArgs /*args*/) override {
    Lock lock(mutex_);
    data->MoveFirstNBytesIntoSliceBuffer(data->Length(), unsent_);
    // gRPC writes its settings at once, and would never close a connection with that unfinished.
    if (!session_->established() && failure_.ok()) return true;
    write_done_ = std::move(done);
    return Send(lock, /*in_write=*/true);
  }

  void Close() override {
    wire_->Close();
    Lock lock(mutex_);
    Fail(lock, Closed());
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // A failure is left for the next Read, since there may be text before it.
  void DecryptReceived() {
    for (size_t i = 0; i < received_.Count() && read_failure_.ok(); ++i) {
      read_failure_ = Decrypt(View(received_[i]));
    }
    received_.Clear();
  }

  // It takes the lock for one slice only, so that writes go on between them.
  absl::Status Decrypt(std::string_view wire) {
    Lock lock(mutex_);
    WS_RETURN_IF_ERROR(failure_);
    absl::StatusOr<size_t> size;
    do {
      if (text_used_ == text_.size()) {
        text_ = Slice(grpc_slice_malloc(kTextBufferBytes));
        text_used_ = 0;
      }
      char* const room = const_cast<char*>(View(text_).data()) + text_used_;
      size = session_->Decrypt(wire, {room, text_.size() - text_used_});
      if (size.value_or(0) > 0) {
        read_buffer_->Append(text_.RefSubSlice(text_used_, *size));
        text_used_ += *size;
      }
    } while (size.value_or(0) > 0);

    if (session_->established() && on_established_ != nullptr) {
      std::exchange(on_established_, nullptr)(session_->CertificateDigest());
    }
    Send(lock, /*in_write=*/false);
    if (!size.ok()) Fail(lock, size.status());
    return size.status();
  }

  // The functions from here on need the lock, and may release it for a while.

  void Fail(Lock& lock, const absl::Status& cause) {
    failure_.Update(cause);
    Send(lock, /*in_write=*/false);
  }

  // Sends all that there is, and ends the Write that has waited for that. Returns what Write does.
  bool Send(Lock& lock, bool in_write) {
    if (sending_) return false;
    while (failure_.ok()) {
      if (unsent_.Length() > 0 && session_->established()) failure_ = Encrypt(unsent_);
      if (session_->outgoing().empty()) break;
      sent_.Append(ToSlice(std::exchange(session_->outgoing(), {})));
      sending_ = true;
      lock.unlock();
      auto done = [self = shared_from_this()](const absl::Status& s) { self->OnSent(s); };
      const bool has_left = wire_->Write(std::move(done), &sent_, {});
      lock.lock();
      if (!has_left) return false;
      sending_ = false;
      sent_.Clear();
    }
    if (write_done_ == nullptr) return false;
    Done done = std::exchange(write_done_, nullptr);
    return (in_write && failure_.ok()) || CallLater(std::move(done), failure_);
  }

  // Small slices are gathered, so that every record is full.
  absl::Status Encrypt(SliceBuffer& data) {
    constexpr size_t kRecord = TlsSession::kRecordBytes;
    std::string& outgoing = session_->outgoing();
    outgoing.reserve(outgoing.size() + data.Length() +
                     (data.Length() / kRecord + 1) * kRecordOverheadBytes);
    std::string gathered;
    for (size_t i = 0; i < data.Count(); ++i) {
      for (std::string_view rest = View(data[i]); !rest.empty();) {
        const std::string_view part = rest.substr(0, kRecord - gathered.size());
        rest.remove_prefix(part.size());
        if (part.size() == kRecord) {
          WS_RETURN_IF_ERROR(session_->Encrypt(part));
        } else if (gathered.append(part).size() == kRecord) {
          WS_RETURN_IF_ERROR(session_->Encrypt(gathered));
          gathered.clear();
        }
      }
    }
    data.Clear();
    return session_->Encrypt(gathered);
  }

  // This takes the lock itself.
  void OnSent(const absl::Status& status) {
    Lock lock(mutex_);
    sending_ = false;
    sent_.Clear();
    failure_.Update(status);
    Send(lock, /*in_write=*/false);
  }

  const std::shared_ptr<Pipe> wire_;

  // These belong to the Read that is under way.
  OnEstablished on_established_;
  Done read_done_;
  SliceBuffer* read_buffer_ = nullptr;
  SliceBuffer received_;
  Slice text_;  // What is read are parts of this, in order.
  size_t text_used_ = 0;
  absl::Status read_failure_;

  std::mutex mutex_;
  const std::unique_ptr<TlsSession> session_;
  Done write_done_;
  SliceBuffer unsent_;  // Not yet encrypted.
  SliceBuffer sent_;
  bool sending_ = false;
  absl::Status failure_;
};

}  // namespace

std::shared_ptr<Pipe> MakeTlsPipe(
    std::shared_ptr<Pipe> wire, std::unique_ptr<TlsSession> session,
    absl::AnyInvocable<void(const std::optional<std::string>&)> on_established) {
  return std::make_shared<TlsPipe>(std::move(wire), std::move(session), std::move(on_established));
}

}  // namespace warpstring
