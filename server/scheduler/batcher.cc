#include "server/scheduler/batcher.h"

#include <algorithm>

namespace warpstring {

void Batcher::Add(std::string_view key, const Task& task, absl::Time now) {
  Ticket& ticket = *task.ticket;
  if (ticket.after_ == nullptr) {
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      ticket.group_ = found->second;
      ticket.after_ = ticket.group_->first;
      ticket.before_ = ticket.after_->before_;
      ticket.before_->after_ = ticket.after_->before_ = &ticket;
    } else {
      ticket.group_ =
          groups_.insert(groups_.end(), {.key = std::string(key), .since = now, .first = &ticket});
      by_key_.emplace(ticket.group_->key, ticket.group_);
      ticket.before_ = ticket.after_ = &ticket;
    }
    ++ticket.group_->jobs;
  }
  ticket.tasks_.push_back(task);
  ticket.group_->weight += task.weight;
}

bool Batcher::IsFull(const Group& group) const {
  return group.weight >= limits_.max_weight || group.jobs >= limits_.max_pieces;
}

absl::Time Batcher::ReadyTime(const Group& group) const {
  return IsFull(group) ? group.since : group.since + limits_.max_delay;
}

absl::Time Batcher::NextReadyTime() const {
  absl::Time next = absl::InfiniteFuture();
  for (const Group& group : groups_) next = std::min(next, ReadyTime(group));
  return next;
}

bool Batcher::IsBehind(absl::Time now, absl::Duration patience) const {
  return !empty() && (IsFull(groups_.front()) || ReadyTime(groups_.front()) + patience <= now);
}

std::vector<Batcher::Task> Batcher::TakeReadyBatch(absl::Time now) {
  std::vector<Task> batch;
  const auto group =
      std::ranges::find_if(groups_, [&](const Group& each) { return ReadyTime(each) <= now; });
  if (group == groups_.end()) return batch;
  groups_.splice(groups_.end(), groups_, group);

  const int64_t most = std::min<int64_t>(group->jobs, limits_.max_pieces);
  batch.reserve(most);
  for (int64_t weight = 0; std::ssize(batch) < most;) {
    Ticket& ticket = *group->first;
    const Task task = ticket.tasks_[ticket.taken_];
    weight += task.weight;
    if (!batch.empty() && weight > limits_.max_weight) break;
    batch.push_back(task);
    group->weight -= task.weight;
    group->first = ticket.after_;
    if (++ticket.taken_ == ticket.tasks_.size()) Unlink(ticket);
  }
  return batch;
}

std::vector<Batcher::Task> Batcher::Remove(Ticket& ticket, int first_piece) {
  if (ticket.after_ == nullptr) return {};
  const auto first =
      std::stable_partition(ticket.tasks_.begin() + ticket.taken_, ticket.tasks_.end(),
                            [&](const Task& task) { return task.piece < first_piece; });
  std::vector<Task> removed(first, ticket.tasks_.end());
  ticket.tasks_.erase(first, ticket.tasks_.end());
  for (const Task& task : removed) ticket.group_->weight -= task.weight;
  if (ticket.taken_ == ticket.tasks_.size()) Unlink(ticket);
  return removed;
}

std::vector<Batcher::Task> Batcher::TakeAll() {
  std::vector<Task> all;
  while (!empty()) {
    for (const Task& task : Remove(*groups_.front().first, 0)) all.push_back(task);
  }
  return all;
}

void Batcher::Unlink(Ticket& ticket) {
  const auto group = ticket.group_;
  if (group->first == &ticket) group->first = ticket.after_;
  ticket.before_->after_ = ticket.after_;
  ticket.after_->before_ = ticket.before_;
  ticket.before_ = ticket.after_ = nullptr;
  ticket.tasks_.clear();
  ticket.taken_ = 0;
  if (--group->jobs > 0) return;
  by_key_.erase(group->key);
  groups_.erase(group);
}

}  // namespace warpstring
