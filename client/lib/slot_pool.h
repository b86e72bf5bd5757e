#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/lib/call_limit.h"
#include "client/lib/transport.h"
#include "warpstring/client_options.h"
#include "warpstring/shared_region.h"

namespace warpstring::client {

// The shared memory of a client: slots that each hold one piece and its result. Every slot is a
// region of its own, so the pool grows only as far as pieces overlap, and a slot that the server
// may still write is simply unmapped. Thread-safe.
class SlotPool {
 public:
  // Goes back to the pool when destroyed, unless it was spoilt.
  class Slot {
   public:
    Slot(SlotPool& pool, SharedRegion region) : pool_(pool), region_(std::move(region)) {}
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    const SharedRegion& region() const { return region_; }
    void Spoil() { spoilt_ = true; }
    // A server said that it does not know the region.
    void NoteUnknown();

   private:
    SlotPool& pool_;
    SharedRegion region_;
    bool spoilt_ = false;
  };

  // `transport` must outlive it.
  SlotPool(const ClientOptions& options, const Transport& transport);

  int64_t slot_bytes() const { return slot_bytes_; }

  // Call it once for each input. True if its pieces should ask for slots.
  bool Prepare(int64_t input_bytes, const CallLimit& limit);

  // Null if the piece is to go through gRPC. It never waits for another call's slot.
  std::unique_ptr<Slot> Take(const CallLimit& limit);

  // Looks for the socket now, whatever has failed before.
  absl::StatusOr<std::string> Find(const CallLimit& limit);

 private:
  absl::StatusOr<std::string> AskForSocket(const CallLimit& limit) const;
  absl::StatusOr<SharedRegion> Attach(const std::string& socket, const CallLimit& limit) const;
  absl::Status Probe(const SharedRegion& region, const std::string& socket,
                     const CallLimit& limit) const;
  // These need mutex_.
  void Pause();
  void Forget();

  const SharedMemoryOptions options_;
  const Transport& transport_;
  const absl::Status obstacle_;  // Why the options rule shared memory out.
  const int64_t slot_bytes_;
  const int64_t max_slots_;
  std::atomic<int64_t> input_bytes_ = 0;

  std::mutex mutex_;    // Guards all below.
  std::string socket_;  // Empty until the server has shown that it is the one that listens there.
  bool finding_ = false;
  std::vector<SharedRegion> free_;
  int64_t slots_ = 0;  // Free, taken or being attached.
  absl::Time paused_until_ = absl::InfinitePast();
  absl::Duration pause_;
};

}  // namespace warpstring::client
