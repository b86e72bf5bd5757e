#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "warpstring/client.h"
#include "warpstring/v1/edit_bits.pb.h"

namespace warpstring {

// The ops of one message, in order. Bit 0 is the top bit of byte 0, in the buffer and in `data`.
class BitOps {
 public:
  // As memmove, to start + delta.
  BitOps& Move(int64_t start, int64_t count, int64_t delta);
  BitOps& Write(int64_t start, int64_t count, std::string_view data);
  BitOps& Fill(int64_t start, int64_t count, bool value);
  BitOps& Insert(int64_t start, int64_t count, std::string_view data);
  BitOps& Erase(int64_t start, int64_t count);
  // Its result has `data`.
  BitOps& Read(int64_t start, int64_t count);
  // The results of these two have a `value`, which is -1 if nothing is found.
  BitOps& CountOnes(int64_t start, int64_t count);
  BitOps& FindOne(int64_t start, int64_t skip = 0);

  // Also the index that the next op's result will have.
  int size() const { return request_.ops_size(); }
  void Clear() { request_.Clear(); }
  const v1::EditBitsRequest& request() const { return request_; }

 private:
  v1::EditBitsRequest request_;
};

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
  absl::StatusOr<v1::EditBitsResponse> Apply(const BitOps& ops,
                                             const client::CallOptions& options = {});

  // The two halves of Apply, to hide the round trip: each Receive gives the outcome of the oldest
  // Send that has had none. A message that fails does not stop later ones.
  absl::Status Send(const BitOps& ops, const client::CallOptions& options = {});
  absl::StatusOr<v1::EditBitsResponse> Receive(const client::CallOptions& options = {});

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
