#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "absl/time/time.h"
#include "server/net/connections.h"

namespace warpstring {

// Frees memory whenever the connections hold more than the mark, at the cost of those who are to
// blame. gRPC does not tell which call of a connection holds it, so ever more of them are ended,
// and at last the connection itself. Not thread-safe.
class Shedder {
 public:
  // Which of a connection's calls to end. The newer half comes before all.
  struct Step {
    bool streams = false;  // Or else unary calls whose request has yet to arrive.
    bool all = false;
  };

  // Returns whether there was any such call.
  using EndCalls = std::function<bool(uint64_t connection, Step step)>;

  Shedder(Connections& connections, int64_t max_request_bytes, EndCalls end_calls);

  // Does what is due. Returns whether more will be within milliseconds.
  bool Act(absl::Time now);

  // Acts whenever that is needed, until it is stopped.
  void Run(const std::stop_token& stop);

 private:
  struct Shedding {
    size_t next_step = 0;
    absl::Time due;
    absl::Time close_at;
  };

  struct Record {
    int64_t gained = 0;  // What it held at the last sample that it had not at the one before.
    std::optional<Shedding> shedding;
  };

  // A connection as one Act sees it.
  struct Holder {
    std::shared_ptr<Connection> connection;
    Record* record = nullptr;
    std::optional<uint64_t> client;  // All strangers are one.
    int64_t held = 0;
    int64_t client_held = 0;
    int64_t gained = 0;  // What it has lately received and kept.
  };

  std::vector<Holder> Survey(absl::Time now);
  void BeginShedding(std::vector<Holder>& holders, absl::Time now) const;
  void Escalate(const Holder& holder, absl::Time now);

  Connections& connections_;
  const int64_t greedy_bytes_;
  const EndCalls end_calls_;
  std::map<uint64_t, Record> records_;  // By connection.
  absl::Time next_sample_ = absl::InfinitePast();
};

}  // namespace warpstring
