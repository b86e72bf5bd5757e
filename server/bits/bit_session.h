#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string_view>

#include "absl/status/status.h"
#include "kernels/bits/bit_script.h"
#include "kernels/core/state.h"
#include "server/bits/bit_quota.h"
#include "server/scheduler/scheduler.h"

namespace warpstring {

// The buffer of one EditBits stream, from its first message until this is destroyed. It takes one
// message at a time, and meanwhile nothing else may be called.
class BitSession {
 public:
  struct Message {
    BitScript script;
    // Why it could not be read. Its `open`, if that could be, still counts.
    absl::Status refusal;
    Admission room;
  };

  struct Result {
    Answer answer;  // With an error, no op was applied. Otherwise it has BitEdit's columns.
    int64_t size_bits = 0;
    bool ends_stream = false;  // Whether the error leaves no buffer to go on with.
  };
  // Runs exactly once, on any thread, and may destroy the session and the message.
  using OnResult = std::function<void(Result)>;

  // `method` is as in Job.
  BitSession(Scheduler& scheduler, BitQuota& quota, Account& client, int64_t max_reply_bytes,
             std::string_view method, std::stop_token cancel);
  BitSession(const BitSession&) = delete;
  BitSession& operator=(const BitSession&) = delete;
  ~BitSession();

  void Run(Message& message, OnResult done);

  bool lost() const { return state_.lost(); }

 private:
  absl::Status CheckOrder(const Message& message) const;
  // An error means that `done` has not been taken. `refusal` replaces a successful answer's status.
  absl::Status TrySubmit(Message& message, const absl::Status& refusal, OnResult& done);
  // The capacity that holds this many bits. What it adds to the present one has been taken.
  absl::StatusOr<int64_t> ReserveCapacity(int64_t bits);
  void GiveBack(int64_t bytes);

  Scheduler& scheduler_;
  BitQuota& quota_;
  Account& client_;
  const BitLimits limits_;
  const std::string_view method_;
  const std::stop_token cancel_;
  State state_;
  int64_t size_bits_ = 0;
  int64_t capacity_bytes_ = 0;  // Above 0 once the buffer is open.
};

}  // namespace warpstring
