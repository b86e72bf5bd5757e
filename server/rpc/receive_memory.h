#pragma once

#include <grpcpp/resource_quota.h>

#include <chrono>
#include <cstdint>
#include <random>
#include <thread>

namespace warpstring {

// The limit on gRPC's buffers. gRPC narrows its flow-control windows as they fill, refuses all new
// calls when they are nearly full, and resets open ones only when they are overfull. Between those
// two marks, half-sent messages would keep the server shut for as long as their senders liked.
class ReceiveMemory {
 public:
  explicit ReceiveMemory(int64_t max_bytes) : max_bytes_(max_bytes) { quota_.Resize(max_bytes); }

  const grpc::ResourceQuota& quota() const { return quota_; }

  // Lowers the limit for a moment, so that gRPC frees what is above it. The level varies, because
  // each has such a gap below it. Call this twice a second.
  void Squeeze() {
    quota_.Resize(max_bytes_ / 100 * std::uniform_int_distribution<int>(70, 85)(random_));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    quota_.Resize(max_bytes_);
  }

 private:
  const int64_t max_bytes_;
  grpc::ResourceQuota quota_;
  std::minstd_rand random_;
};

}  // namespace warpstring
