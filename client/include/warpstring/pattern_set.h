#pragma once

#include <memory>

#include "warpstring/v1/search.pb.h"

namespace warpstring::client {

// Patterns for many searches or replace steps. They travel until a call has succeeded, and from
// then on only their id does. If a server does not know the id, the client sends them again within
// the same call. Thread-safe, usable with any client, and cheap to copy: copies share the id.
class PatternSet {
 public:
  // The server checks the patterns, in the first call.
  explicit PatternSet(v1::Patterns patterns);

 private:
  friend class SetSender;
  class State;

  std::shared_ptr<State> state_;
};

}  // namespace warpstring::client
