#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "absl/types/span.h"

namespace warpstring {

// Memory for the packed rows of large requests. It is pinned where there is a GPU, so the copy out
// of gRPC's buffers is the only one on the host. Thread-safe.
class RowBuffers {
 public:
  // Smaller rows are staged sooner than a copy of their own is started.
  static constexpr int64_t kMinBytes = 128 << 10;

  struct Returner {
    RowBuffers* owner;
    int64_t bytes;

    void operator()(char* data) const { owner->Return(data, bytes); }
  };
  using Buffer = std::unique_ptr<char, Returner>;

  // `pin` is Scheduler::Pin. No buffer may outlive this.
  RowBuffers(int64_t capacity, const std::function<std::shared_ptr<void>(absl::Span<char>)>& pin);
  RowBuffers(const RowBuffers&) = delete;
  RowBuffers& operator=(const RowBuffers&) = delete;
  ~RowBuffers();

  // Null if there is no room just now, or `bytes` would take most of it.
  Buffer Take(int64_t bytes);

  bool pinned() const { return pin_ != nullptr; }

 private:
  void Return(char* data, int64_t bytes);

  absl::Span<char> memory_;
  std::shared_ptr<void> pin_;
  std::mutex mutex_;
  std::map<char*, int64_t> free_;  // No two ranges touch.
};

}  // namespace warpstring
