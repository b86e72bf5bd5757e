#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "warpstring/bit_ops.h"
#include "warpstring/client.h"

namespace warpstring {

// A vector of bits that a server keeps for as long as this object lives. One thread at a time.
//
// After an error, is_open() tells whether the buffer is still there. If so, it is as it was before
// that message. If not, all further calls give ABORTED. A timeout or a stop request closes it,
// since the message may or may not have been applied.
class BitBuffer {
 public:
  // The buffer starts with `data`, and zeros up to `size_bits`. Only this call is ever retried.
  static absl::StatusOr<BitBuffer> Open(const Client& client, std::string_view data,
                                        std::optional<int64_t> size_bits = std::nullopt,
                                        const client::CallOptions& options = {});

  BitBuffer(BitBuffer&& other) noexcept;
  BitBuffer& operator=(BitBuffer&& other) noexcept;
  ~BitBuffer();

  // Applies all the ops or none, and gives one result for each. No earlier Send may be unanswered.
  absl::StatusOr<BitResults> Apply(const BitOps& ops, const client::CallOptions& options = {});

  // The two halves of Apply, to hide the round trip: each Receive gives the outcome of the oldest
  // Send that has had none. A message that fails does not stop later ones.
  absl::Status Send(const BitOps& ops, const client::CallOptions& options = {});
  absl::StatusOr<BitResults> Receive(const client::CallOptions& options = {});

  // As of the last reply that was received.
  int64_t size_bits() const { return size_bits_; }
  bool is_open() const { return link_ != nullptr; }

 private:
  class Link;

  explicit BitBuffer(std::shared_ptr<client::Dispatcher> dispatcher);

  absl::Status Close(const absl::Status& cause);

  std::shared_ptr<client::Dispatcher> dispatcher_;
  std::unique_ptr<Link> link_;
  int64_t size_bits_ = 0;
  int64_t unanswered_ = 0;
};

}  // namespace warpstring
