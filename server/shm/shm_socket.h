#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/files/descriptor.h"
#include "server/shm/region_table.h"
#include "server/shm/socket_file.h"

namespace warpstring {

// Serves --shm-socket: attaches each client's region, and detaches it when the connection ends.
// One thread watches all connections, and leaves whatever may block to the table's worker.
class ShmSocket {
 public:
  // Connections that have sent nothing, and those that wait for the worker, each number at most so
  // many.
  static constexpr int kMaxWaiting = 64;

  // Listens where the table's options say. The table must outlive the socket.
  static absl::StatusOr<std::unique_ptr<ShmSocket>> Start(
      RegionTable& regions, std::chrono::milliseconds patience = std::chrono::seconds(5));

  // Closes every connection.
  ~ShmSocket();

  // Removes the socket's file soon, so that a successor can start. Regions stay attached.
  void StopListening();

 private:
  using Clock = std::chrono::steady_clock;

  struct Connection {
    enum class State : uint8_t { kSilent, kAttaching, kAttached, kEnded };

    Descriptor socket;
    ShmClient client;
    Clock::time_point deadline;  // For the greeting.
    State state = State::kSilent;
    // The worker's while the state is kAttaching.
    absl::StatusOr<std::string> region = std::string();
  };
  using State = Connection::State;

  ShmSocket(RegionTable& regions, std::chrono::milliseconds patience,
            std::unique_ptr<SocketFile> listener, Descriptor wake_up);

  void Wake() const;
  void Run();
  void ServeOnce();
  void Accept();
  void DropOneSilent();
  void OnReadable(Connection& connection);
  void ReplyToFinished();
  void Refuse(Connection& connection, const absl::Status& cause);
  void End(Connection& connection);
  int64_t Count(State state) const;

  RegionTable& regions_;
  const std::chrono::milliseconds patience_;
  const Descriptor wake_up_;  // An eventfd.
  std::atomic<bool> listening_ = true;
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;
  std::vector<Connection*> finished_;  // From the worker.

  // Only the thread uses these.
  std::unique_ptr<SocketFile> listener_;
  std::list<Connection> connections_;  // The oldest first.
  Clock::time_point accept_after_;
  Clock::time_point log_clear_at_;
  int64_t unlogged_ = 0;

  std::thread thread_;
};

}  // namespace warpstring
