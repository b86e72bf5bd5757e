#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace warpstring {

// Refuses a field or enum value, at any depth, that this server's schema lacks. Ignoring one would
// half obey a newer client.
absl::Status CheckAllKnown(const google::protobuf::Message& request);

absl::Status UnknownField(int number, const google::protobuf::Descriptor& type);

// The error for bytes that protobuf could not parse as `type`. Protobuf gives no cause, so this
// looks for the usual one: a string that is not UTF-8.
absl::Status ExplainUnparsable(std::string_view bytes, const google::protobuf::Descriptor& type);

}  // namespace warpstring
