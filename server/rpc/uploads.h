#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "kernels/core/spin.h"
#include "server/scheduler/ring.h"

namespace warpstring {

// Decides when the request of a unary call is received. Until then, flow control keeps all but its
// first few megabytes with the client. gRPC tells a message's size only once it is whole, so each
// counts as the largest of its client's recent ones. Those first megabytes also limit how many may
// wait. Thread-safe.
class Uploads {
 public:
  class Sender;

  // A request that has yet to arrive. It must live until Arrive or Withdraw is true, or until
  // OnOverdue, OnNoRoom or OnShed.
  class Upload {
   public:
    Upload(Sender& sender, uint64_t connection) : sender_(sender), connection_(connection) {}
    Upload(const Upload&) = delete;
    Upload& operator=(const Upload&) = delete;
    virtual ~Upload() = default;

    // These run on any thread, with no lock held.
    virtual void OnTurn() = 0;     // Start to receive, and then call Arrive.
    virtual void OnOverdue() = 0;  // After OnTurn: give up.
    virtual void OnNoRoom() = 0;   // Instead of OnTurn: refuse the call.
    virtual void OnShed() = 0;     // Instead of OnTurn or after it: give up.

   private:
    friend class Uploads;
    // One that is kApart is being received, and holds up only its own client.
    enum class State : uint8_t { kOutside, kWaiting, kFresh, kApart };

    Sender& sender_;
    const uint64_t connection_;
    State state_ = State::kOutside;
    bool kept_ = false;
    int64_t bytes_ = 0;
    int64_t round_ = 0;               // In which it got its turn, if it had to wait.
    std::optional<absl::Time> seen_;  // By the first Review after its turn.
    RingLink<Upload> link_;
  };

  // What is known of one client. It must outlive its uploads.
  class Sender {
    friend class Uploads;

    std::optional<int64_t> expected_bytes_;  // A peak that fades.
    int64_t seen_bytes_ = 0;                 // The same, but never a guess.
    int64_t receiving_bytes_ = 0;
    int64_t waiting_count_ = 0;
    int64_t unasked_bytes_ = 0;  // What has come of those that wait.
    Ring<Upload, &Upload::link_> waiting_;
    RingLink<Sender> link_;
  };

  Uploads(int64_t capacity, int64_t max_request_bytes, absl::Duration max_time);

  void Add(Upload& upload);

  // `bytes` is empty if the call ended first. False if OnOverdue or OnShed ends the upload.
  [[nodiscard]] bool Arrive(Upload& upload, std::optional<int64_t> bytes);

  // For one that has come but is not yet ready for Arrive: it keeps its room, and nothing else will
  // end it. False as for Arrive.
  [[nodiscard]] bool Keep(Upload& upload);

  // False if it has had its turn, or is about to.
  [[nodiscard]] bool Withdraw(Upload& upload);

  // Gives up all of a connection's uploads, or the newer half. False if it has none.
  bool Shed(uint64_t connection, bool all);

  // Call it about twice a second.
  void Review(absl::Time now);

 private:
  using Lock = std::unique_lock<BriefMutex>;

  // These need the lock.
  int64_t Expected(const Sender& sender) const;
  bool MayBegin(const Sender& sender, bool& full) const;
  bool IsBusy(const Upload& upload) const;
  void Begin(Upload& upload);
  void End(Upload& upload);
  void StopWaiting(Upload& upload);
  void CountUnasked(Sender& sender);
  // These release the lock.
  void GiveTurns(Lock& lock);
  void GiveTurnsAndShed(Sender& sender, Lock& lock);

  const int64_t capacity_;
  const int64_t unasked_capacity_;
  const int64_t first_guess_;
  const absl::Duration max_time_;

  BriefMutex mutex_;
  int64_t fresh_bytes_ = 0;
  int64_t unasked_bytes_ = 0;
  int64_t last_round_ = 0;
  std::vector<int64_t> open_rounds_;  // Of the threads that have left the lock to call OnTurn.
  Ring<Upload, &Upload::link_> receiving_;
  Ring<Sender, &Sender::link_> waiting_;
};

}  // namespace warpstring
