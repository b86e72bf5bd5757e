#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/lib/call_limit.h"
#include "client/lib/join.h"
#include "client/lib/row_slice.h"
#include "client/lib/set_sender.h"
#include "client/lib/slot_pool.h"
#include "client/lib/transport.h"

namespace warpstring::client {

// What became of one piece.
struct Delivery {
  PieceReply Reply(const RowSlice& rows) const {
    return {rows, *message, slot != nullptr ? &slot->region() : nullptr, sent};
  }

  absl::Status status;
  std::unique_ptr<Transport::Message> message;
  std::unique_ptr<SlotPool::Slot> slot;  // Holds the arrays of a reply through shared memory.
  absl::Time sent;
  // Set if the piece was too large and can be cut: the weight to try next.
  std::optional<int64_t> smaller_weight;
};

// Sends the pieces of one call, each through a slot if it can, and else through gRPC. Thread-safe.
struct PieceSender {
  Delivery Send(const RowSlice& rows) const;

  const std::string& method;
  const Transport::Message& head;  // The request without its rows, or what `calls` adds.
  const SetSender& calls;
  const Join& join;
  const CallLimit& limit;
  SlotPool* slots = nullptr;  // Null for gRPC only.
};

}  // namespace warpstring::client
