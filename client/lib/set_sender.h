#pragma once

#include "absl/status/status.h"
#include "client/lib/call_limit.h"
#include "client/lib/transport.h"
#include "warpstring/pattern_set.h"

namespace warpstring::client {

// Makes calls with a PatternSet, as its id or in full. Without a set, it just makes them.
class SetSender {
 public:
  // All three must outlive it. `set` may be null.
  SetSender(const Transport& transport, const PatternSet* set, const CallLimit& limit)
      : transport_(transport), set_(set != nullptr ? set->state_.get() : nullptr), limit_(limit) {}

  // The last of the request's parts must be free. With a set, `response` is a SearchResponse.
  absl::Status Call(Transport::Request request, Transport::Message& response) const;

  // Sends the patterns with no rows unless they have an id, so that the pieces of a search do not
  // each carry them.
  absl::Status Introduce() const;

 private:
  absl::Status CallInFull(Transport::Request request, Transport::Message& response) const;

  const Transport& transport_;
  PatternSet::State* set_;
  const CallLimit& limit_;
};

// Whether it was the patterns by themselves that were too large, so that fewer rows cannot help.
bool BlamesPatterns(const absl::Status& status);

}  // namespace warpstring::client
