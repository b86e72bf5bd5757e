#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace warpstring {

// A count of bytes in use that never passes a capacity. Thread-safe.
class Budget {
 public:
  explicit Budget(int64_t capacity) : capacity_(capacity) {}

  [[nodiscard]] bool TryTake(int64_t bytes) {
    int64_t used = used_.load();
    do {
      if (bytes > capacity_ - used) return false;
    } while (!used_.compare_exchange_weak(used, used + bytes));
    return true;
  }

  void Give(int64_t bytes) { used_ -= bytes; }

  int64_t used() const { return used_.load(); }
  int64_t capacity() const { return capacity_; }

 private:
  const int64_t capacity_;
  std::atomic<int64_t> used_ = 0;
};

// Owns bytes that were taken from a budget, which must outlive it.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Budget& budget, int64_t taken_bytes) : budget_(&budget), bytes_(taken_bytes) {}
  Reservation(Reservation&& other) noexcept
      : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation& operator=(Reservation&& other) noexcept {
    if (this != &other) {
      Release();
      budget_ = other.budget_;
      bytes_ = std::exchange(other.bytes_, 0);
    }
    return *this;
  }
  ~Reservation() { Release(); }

  void Release() {
    if (bytes_ != 0) budget_->Give(std::exchange(bytes_, 0));
  }

  int64_t bytes() const { return bytes_; }

 private:
  Budget* budget_ = nullptr;
  int64_t bytes_ = 0;
};

}  // namespace warpstring
