#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

namespace warpstring {

// Decides whose set is compiled next. It has no threads or locks of its own.
//
// The client with the fewest compiles under way goes first, and equals take turns. A thread for
// small sets takes that client's cheapest. Cost is only a guess, and a short regex can take
// seconds, so a client gets one such thread at a time.
class CompileQueue {
 public:
  struct Entry {
    const void* client = nullptr;
    int64_t cost = 0;
    uint64_t turn = 0;
  };

  // A compile that a thread has taken on.
  struct Work {
    const void* client;
    bool only_small;
    std::string id;
  };

  explicit CompileQueue(int64_t max_small_cost) : max_small_cost_(max_small_cost) {}

  Entry Add(const void* client, int64_t cost, const std::string& id);
  void Remove(const Entry& entry);

  // The caller must Remove every entry for that id, and later call End.
  std::optional<Work> Begin(bool only_small);
  void End(const Work& work);

 private:
  struct Backlog {
    std::map<uint64_t, std::string> ids;           // By turn.
    std::set<std::pair<int64_t, uint64_t>> small;  // Their costs and turns.
    int running = 0;
    bool has_small_thread = false;
    uint64_t waits_since = 0;
  };

  void ForgetIfIdle(const void* client);

  const int64_t max_small_cost_;
  std::map<const void*, Backlog> backlogs_;
  uint64_t turns_ = 0;
};

}  // namespace warpstring
