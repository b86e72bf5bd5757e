#include "server/scheduler/batcher.h"

#include <algorithm>

namespace warpstring {

void Batcher::Add(std::string_view key, const Task& task, absl::Time now) {
  auto [entry, is_new_job] = by_job_.try_emplace(task.job);
  Place& place = entry->second;
  if (is_new_job) {
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      place.group = found->second;
    } else {
      place.group = groups_.insert(groups_.end(), {.key = std::string(key), .since = now});
      by_key_.emplace(place.group->key, place.group);
    }
    place.waiting = place.group->jobs.insert(place.group->jobs.end(), {.job = task.job});
  }
  place.waiting->tasks.push_back(task);
  place.group->weight += task.weight;
  ++place.group->pieces;
}

absl::Time Batcher::ReadyTime(const Group& group) const {
  const bool full = group.weight >= max_weight_ || group.pieces >= kMaxBatchPieces;
  return full ? group.since : group.since + max_delay_;
}

absl::Time Batcher::NextReadyTime() const {
  absl::Time next = absl::InfiniteFuture();
  for (const Group& group : groups_) next = std::min(next, ReadyTime(group));
  return next;
}

std::vector<Batcher::Task> Batcher::TakeReadyBatch(absl::Time now) {
  std::vector<Task> batch;
  const auto group =
      std::ranges::find_if(groups_, [&](const Group& each) { return ReadyTime(each) <= now; });
  if (group == groups_.end()) return batch;

  int64_t weight = 0;
  while (!group->jobs.empty() && batch.size() < kMaxBatchPieces) {
    const auto waiting = group->jobs.begin();
    const Task task = waiting->tasks.front();
    if (!batch.empty() && weight + task.weight > max_weight_) break;
    batch.push_back(task);
    weight += task.weight;
    waiting->tasks.pop_front();
    group->jobs.splice(group->jobs.end(), group->jobs, waiting);
    EraseIfEmpty(*group, waiting);
  }
  group->weight -= weight;
  group->pieces -= std::ssize(batch);
  groups_.splice(groups_.end(), groups_, group);
  EraseIfEmpty(group);
  return batch;
}

int Batcher::Remove(uint64_t job, int first_piece) {
  const auto found = by_job_.find(job);
  if (found == by_job_.end()) return 0;
  const Place place = found->second;
  const auto removed = static_cast<int>(place.waiting->tasks.remove_if([&](const Task& task) {
    if (task.piece < first_piece) return false;
    place.group->weight -= task.weight;
    return true;
  }));
  place.group->pieces -= removed;
  EraseIfEmpty(*place.group, place.waiting);
  EraseIfEmpty(place.group);
  return removed;
}

std::vector<Batcher::Task> Batcher::TakeAll() {
  std::vector<Task> all;
  for (const Group& group : groups_) {
    for (const Waiting& waiting : group.jobs) {
      all.insert(all.end(), waiting.tasks.begin(), waiting.tasks.end());
    }
  }
  by_job_.clear();
  by_key_.clear();
  groups_.clear();
  return all;
}

void Batcher::EraseIfEmpty(Group& group, std::list<Waiting>::iterator waiting) {
  if (!waiting->tasks.empty()) return;
  by_job_.erase(waiting->job);
  group.jobs.erase(waiting);
}

void Batcher::EraseIfEmpty(GroupList::iterator group) {
  if (!group->jobs.empty()) return;
  by_key_.erase(group->key);
  groups_.erase(group);
}

}  // namespace warpstring
