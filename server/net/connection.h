#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <semaphore>
#include <utility>

namespace warpstring {

// What all connections hold of the bytes that they have received. Thread-safe.
class ReceiveMemory {
 public:
  explicit ReceiveMemory(int64_t max_bytes) : max_bytes_(max_bytes) {}

  int64_t max_bytes() const { return max_bytes_; }
  // Above this, a Shedder frees memory. The rest keeps everyone else going meanwhile.
  int64_t mark() const { return max_bytes_ / 4 * 3; }
  int64_t used() const { return used_.load(std::memory_order_relaxed); }

  void Take(int64_t bytes) {
    if (used_.fetch_add(bytes, std::memory_order_relaxed) + bytes > mark()) RaiseAlarm();
  }
  void Give(int64_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }

  void RaiseAlarm() {
    if (!raised_.exchange(true)) alarm_.release();
  }
  // For one thread.
  void AwaitAlarm(std::chrono::milliseconds patience) {
    if (alarm_.try_acquire_for(patience)) raised_ = false;
  }

 private:
  const int64_t max_bytes_;
  std::atomic<int64_t> used_ = 0;
  std::atomic<bool> raised_ = false;
  std::binary_semaphore alarm_{0};
};

// One connection to a gRPC port: whose it is, and what memory it makes the server hold.
// Thread-safe.
class Connection {
 public:
  // Both return at once, and may be called any number of times.
  class Socket {
   public:
    virtual ~Socket() = default;
    virtual void Resume() = 0;  // Reads on, if it has paused.
    virtual void Close() = 0;
  };

  // Counts memory against a connection for as long as it lives.
  class Charge {
   public:
    Charge() = default;
    // With no connection it counts nothing.
    Charge(std::shared_ptr<Connection> connection, int64_t bytes);
    Charge(Charge&& other) noexcept = default;
    Charge& operator=(Charge&&) = delete;
    ~Charge();

   private:
    std::shared_ptr<Connection> connection_;
    int64_t bytes_ = 0;
    int64_t position_ = 0;  // The connection's `charged` before this.
  };

  Connection(uint64_t id, std::shared_ptr<ReceiveMemory> memory, std::weak_ptr<Socket> socket)
      : id_(id), memory_(std::move(memory)), socket_(std::move(socket)) {}

  // Counts up from 1.
  uint64_t id() const { return id_; }

  // A hash of the certificate that the handshake verified. It is set before the first call is read.
  const std::optional<uint64_t>& certificate() const { return certificate_; }
  void set_certificate(uint64_t hash) { certificate_ = hash; }

  // False once its client has its share of the memory. The socket then calls Pause, and waits for
  // Resume.
  bool MayRead() const;
  void Pause();

  void Close() const {
    if (const std::shared_ptr<Socket> socket = socket_.lock()) socket->Close();
  }

  int64_t held() const { return held_; }

 private:
  friend class Connections;
  friend class Shedder;

  // Follows what becomes of the bytes that were held at one moment.
  struct Snapshot {
    std::atomic<int64_t> charged = 0;
    std::atomic<int64_t> freed = 0;
    int64_t held = 0;
  };

  void Take(Snapshot& snapshot);
  void ResumeIfAllowed();

  const uint64_t id_;
  const std::shared_ptr<ReceiveMemory> memory_;
  const std::weak_ptr<Socket> socket_;
  std::optional<uint64_t> certificate_;

  std::atomic<bool> claimed_ = false;
  uint64_t client_ = 0;  // Fixed once it is claimed.

  std::atomic<int64_t> held_ = 0;
  std::atomic<int64_t> charged_ = 0;  // Ever.
  Snapshot at_sample_;
  Snapshot at_shedding_;
  // What its client's other connections held when the Shedder last looked.
  std::atomic<int64_t> siblings_held_ = 0;
  std::atomic<bool> paused_ = false;
};

}  // namespace warpstring
