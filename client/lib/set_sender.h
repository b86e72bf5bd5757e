#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/lib/call_limit.h"
#include "client/lib/call_sets.h"
#include "client/lib/transport.h"
#include "warpstring/pattern_set.h"

namespace warpstring::client {

// Makes calls with their pattern sets, each as its id or in full. Without sets, it just makes them.
class SetSender {
 public:
  // All three must outlive it.
  SetSender(const Transport& transport, const CallSets& sets, const CallLimit& limit);

  // The last two of the request's parts must be free. `response` must be of the method's type.
  absl::Status Call(const Transport::Request& request, Transport::Message& response) const;

  // Sends the sets that have no id yet with no rows, so that the pieces of a call do not each carry
  // them.
  absl::Status Introduce() const;
  // The same for the steps' sets alone. Only Transform's reply would tell their ids.
  absl::Status IntroduceSteps() const;

 private:
  // One for each of states_. An empty one stands for the set in full.
  using Ids = std::vector<std::string>;

  // Notes the ids that the reply gives, in the sets and in `ids`.
  absl::Status Send(Transport::Request request, Ids& ids, Transport::Message& response) const;
  absl::Status SendStepsAlone(Ids& ids) const;
  absl::Status SendSearchAlone(Ids& ids) const;
  void Learn(size_t index, const std::string& id, Ids& ids) const;

  const Transport& transport_;
  const CallSets& sets_;
  const CallLimit& limit_;
  std::vector<PatternSet::State*> states_;  // Those of the steps, then that of the search.
};

// Whether it was the patterns by themselves that were too large, so that fewer rows cannot help.
bool BlamesPatterns(const absl::Status& status);

}  // namespace warpstring::client
