#pragma once

#include <grpcpp/server_context.h>

#include <chrono>
#include <memory>
#include <utility>

#include "server/rpc/security.h"

namespace warpstring {

// The credentials of a stream, which outlives the tokens that were in force when it began.
class StreamAccess {
 public:
  StreamAccess(const Credentials& credentials, const grpc::CallbackServerContext& context,
               MethodMetrics& metrics)
      : credentials_(credentials), context_(context), metrics_(metrics) {}

  // As Authenticate, but cheap while the tokens stay the same. It fails at most once.
  grpc::Status Check() {
    if (checked_ && (!credentials_.options().needs_token() || cancel_at_ != kNever)) return {};
    std::shared_ptr<const TokenSet> tokens = credentials_.tokens();
    if (std::exchange(checked_, true) && tokens == tokens_) return {};
    tokens_ = std::move(tokens);
    grpc::Status status = Authenticate(credentials_, context_, metrics_);
    if (!status.ok()) Dismiss();
    return status;
  }

  // Leaves the client a moment to read the replies that it is owed.
  void Dismiss() {
    if (cancel_at_ == kNever) cancel_at_ = std::chrono::steady_clock::now() + kLastReadTime;
  }

  // Whether that moment has passed, so that the call should be cancelled.
  bool overdue() const { return std::chrono::steady_clock::now() > cancel_at_; }

 private:
  static constexpr std::chrono::seconds kLastReadTime{2};
  static constexpr auto kNever = std::chrono::steady_clock::time_point::max();

  const Credentials& credentials_;
  const grpc::CallbackServerContext& context_;
  MethodMetrics& metrics_;
  bool checked_ = false;
  std::shared_ptr<const TokenSet> tokens_;
  std::chrono::steady_clock::time_point cancel_at_ = kNever;
};

}  // namespace warpstring
