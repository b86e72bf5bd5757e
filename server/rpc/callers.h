#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kernels/core/spin.h"
#include "server/net/connections.h"
#include "server/rpc/caller_options.h"
#include "server/rpc/deadline_caps.h"
#include "server/rpc/uploads.h"
#include "server/scheduler/account.h"
#include "server/scheduler/clock.h"

namespace warpstring {

enum class CallKind : uint8_t { kUnary, kStream };

// The clients that have calls open or lately had, and the limits on the number of those calls. It
// must outlive its passes. Thread-safe.
class Callers {
  struct Caller;

 public:
  // Leave for one call to be open. Its client's records last as long.
  class Pass {
   public:
    Pass(Pass&& other) noexcept
        : owner_(other.owner_),
          caller_(std::exchange(other.caller_, nullptr)),
          call_(other.call_) {}
    Pass& operator=(Pass&&) = delete;
    ~Pass() {
      if (caller_ != nullptr) owner_.Leave(*this);
    }

    Account& account() const { return caller_->account; }
    Uploads::Sender& sender() const { return caller_->sender; }
    uint64_t connection() const { return call_.connection; }

    // The call has ended with a result.
    void MarkServed() { call_.served = true; }

   private:
    friend class Callers;

    struct OpenCall {
      uint64_t connection;
      CallKind kind;
      absl::Duration timeout;
      absl::Time start;
      bool served = false;
    };

    Pass(Callers& owner, Caller& caller, const OpenCall& call)
        : owner_(owner), caller_(&caller), call_(call) {}

    Callers& owner_;
    Caller* caller_;
    OpenCall call_;
  };

  Callers(const CallerOptions& options, int64_t max_request_bytes, const Clock& clock);

  // UNAVAILABLE if the client may open no more. `timeout` is infinite for a stream. For a new
  // client, what `anchor` gives is kept for as long as the key is, so that the key can be its
  // address.
  absl::StatusOr<Pass> Enter(uint64_t key, uint64_t connection,
                             absl::FunctionRef<std::shared_ptr<const void>()> anchor, CallKind kind,
                             absl::Duration timeout);

  // Forgets clients that have long been idle, and reviews the uploads. Call it twice a second.
  void Review();

  const CallerOptions& options() const { return options_; }
  Uploads& uploads() { return uploads_; }
  const std::shared_ptr<Connections>& connections() const { return connections_; }
  int64_t open(CallKind kind) const;
  int64_t clients() const;

 private:
  using Counts = std::array<int64_t, 2>;  // By kind.

  struct Caller {
    Account account;
    Uploads::Sender sender;
    // The rest is under the lock.
    std::shared_ptr<const void> anchor;
    Counts open = {};
    DeadlineCaps deadlines;
    std::optional<absl::Time> idle_since;  // As the reviews have seen it.
  };

  void Leave(const Pass& pass);

  const CallerOptions options_;
  const Clock& clock_;
  const std::shared_ptr<Connections> connections_;  // Sockets may outlive the server a little.
  alignas(64) Uploads uploads_;

  alignas(64) mutable BriefMutex mutex_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<Caller>> callers_;
  Counts open_ = {};
};

}  // namespace warpstring
