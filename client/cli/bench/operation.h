#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "warpstring/client.h"
#include "warpstring/v1/stream.pb.h"

namespace warpstring::cli::bench {

// A request without its rows. A stream's message can hold one of any kind.
using Operation = v1::StreamRequest;

absl::StatusOr<Operation> MakeOperation(const Arguments& arguments);

// Such as "/warpstring.v1.StringService/Search".
std::string UnaryMethod(const Operation& operation);

// Gives the patterns of a search or a replacement to every replica that `client` reaches, and
// returns the operation with their id in their place. Any other operation comes back as it is.
absl::StatusOr<Operation> SendPatterns(const Operation& operation, const Client& client);

// Calls `visit` with the member of a StreamRequest or StreamResponse that suits `operation`.
template <typename Message, typename Visitor>
auto Visit(const Operation& operation, Message& message, const Visitor& visit) {
  if (operation.has_search()) return visit(*message.mutable_search());
  if (operation.has_hash()) return visit(*message.mutable_hash());
  if (operation.has_hash_windows()) return visit(*message.mutable_hash_windows());
  if (operation.has_min_hash()) return visit(*message.mutable_min_hash());
  if (operation.has_nearest()) return visit(*message.mutable_nearest());
  return visit(*message.mutable_transform());
}

}  // namespace warpstring::cli::bench
