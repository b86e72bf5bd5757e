#pragma once

#include <grpcpp/resource_quota.h>

#include <chrono>
#include <cstdint>
#include <thread>

namespace warpstring {

// A limit on gRPC's buffers. gRPC slows down when they are nearly full, but frees some only when
// they are overfull. Between those two marks it could stay slow for good.
class BufferQuota {
 public:
  explicit BufferQuota(int64_t max_bytes) : max_bytes_(max_bytes) { quota_.Resize(max_bytes); }

  const grpc::ResourceQuota& quota() const { return quota_; }
  int64_t max_bytes() const { return max_bytes_; }

  // Lowers the limit for a moment, so that gRPC frees what is above it.
  void Squeeze(int64_t bytes) {
    quota_.Resize(bytes);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    quota_.Resize(max_bytes_);
  }

 private:
  const int64_t max_bytes_;
  grpc::ResourceQuota quota_;
};

}  // namespace warpstring
