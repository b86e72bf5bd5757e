#include "server/patterns/compile_queue.h"

#include <tuple>

namespace warpstring {

CompileQueue::Entry CompileQueue::Add(const void* client, int64_t cost, const std::string& id) {
  const uint64_t turn = ++turns_;
  Backlog& backlog = backlogs_[client];
  if (backlog.ids.empty()) backlog.waits_since = turn;
  backlog.ids.emplace(turn, id);
  if (cost <= max_small_cost_) backlog.small.emplace(cost, turn);
  return {client, cost, turn};
}

void CompileQueue::Remove(const Entry& entry) {
  Backlog& backlog = backlogs_.at(entry.client);
  backlog.ids.erase(entry.turn);
  backlog.small.erase({entry.cost, entry.turn});
  ForgetIfIdle(entry.client);
}

std::optional<CompileQueue::Work> CompileQueue::Begin(bool only_small) {
  const void* client = nullptr;
  Backlog* next = nullptr;
  for (auto& [owner, backlog] : backlogs_) {
    if (only_small ? backlog.small.empty() || backlog.has_small_thread : backlog.ids.empty()) {
      continue;
    }
    if (next == nullptr || std::tie(backlog.running, backlog.waits_since) <
                               std::tie(next->running, next->waits_since)) {
      client = owner;
      next = &backlog;
    }
  }
  if (next == nullptr) return std::nullopt;
  ++next->running;
  next->has_small_thread |= only_small;
  next->waits_since = ++turns_;
  return Work{client, only_small,
              only_small ? next->ids.at(next->small.begin()->second) : next->ids.begin()->second};
}

void CompileQueue::End(const Work& work) {
  Backlog& backlog = backlogs_.at(work.client);
  --backlog.running;
  backlog.waits_since = ++turns_;
  if (work.only_small) backlog.has_small_thread = false;
  ForgetIfIdle(work.client);
}

void CompileQueue::ForgetIfIdle(const void* client) {
  const auto found = backlogs_.find(client);
  if (found->second.running == 0 && found->second.ids.empty()) backlogs_.erase(found);
}

}  // namespace warpstring
