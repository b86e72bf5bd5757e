#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/spin.h"
#include "server/net/connection.h"

namespace warpstring {

// The open connections, and the limit on their number. A connection is a stranger's until a call
// that has passed authentication claims it. Thread-safe.
class Connections {
 public:
  Connections(int max_count, int64_t max_bytes)
      : max_count_(max_count), memory_(std::make_shared<ReceiveMemory>(max_bytes)) {}

  // At the limit, the oldest stranger's is closed to make room. Null if there is none.
  std::shared_ptr<Connection> Add(std::weak_ptr<Connection::Socket> socket);
  void Remove(const Connection& connection);

  // Null once it is removed.
  std::shared_ptr<Connection> Find(uint64_t id) const;
  std::vector<std::shared_ptr<Connection>> All() const;

  // False if the client has its share of the connections. The first claim stands.
  bool Claim(Connection& connection, uint64_t client);

  int64_t count() const;
  ReceiveMemory& memory() const { return *memory_; }

 private:
  const int max_count_;
  const std::shared_ptr<ReceiveMemory> memory_;

  mutable BriefMutex mutex_;
  uint64_t last_id_ = 0;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Connection>> open_;
  std::set<uint64_t> strangers_;
  absl::flat_hash_map<uint64_t, int> claims_;  // By client.
};

}  // namespace warpstring
