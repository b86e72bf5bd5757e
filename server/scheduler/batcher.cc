#include "server/scheduler/batcher.h"

#include <algorithm>

namespace warpstring {

void Batcher::Add(std::string_view key, const Task& task, absl::Time now) {
  Ticket& ticket = *task.ticket;
  if (ticket.line_ == nullptr) {
    ticket.line_ = &LineFor(key, ticket.client_, now);
    ticket.line_->tickets.PushBack(ticket);
    ++ticket.line_->group->jobs;
  }
  ticket.tasks_.push_back(task);
  ticket.line_->group->weight += task.weight;
}

Batcher::Line& Batcher::LineFor(std::string_view key, const Account* client, absl::Time now) {
  auto found = by_key_.find(key);
  if (found == by_key_.end()) {
    auto fresh = std::make_unique<Group>(Group{.key = std::string(key), .since = now});
    groups_.PushBack(*fresh);
    key = fresh->key;
    found = by_key_.emplace(key, std::move(fresh)).first;
  }
  Group& group = *found->second;
  if (Line* first = group.lines.first(); first != nullptr && first->party->client == client) {
    return *first;
  }
  std::unique_ptr<Line>& line = lines_[{&group, client}];
  if (line != nullptr) return *line;
  std::unique_ptr<Party>& party = by_client_[client];
  if (party == nullptr) {
    party = std::make_unique<Party>(Party{.client = client});
    parties_.PushBack(*party);
  }
  line = std::make_unique<Line>(Line{.group = &group, .party = party.get()});
  group.lines.PushBack(*line);
  ++group.line_count;
  party->lines.PushBack(*line);
  return *line;
}

bool Batcher::IsFull(const Group& group) const {
  return group.weight >= limits_.max_weight || group.jobs >= limits_.max_pieces;
}

absl::Time Batcher::ReadyTime(const Group& group) const {
  return IsFull(group) ? group.since : group.since + limits_.max_delay;
}

absl::Time Batcher::NextReadyTime() const {
  absl::Time next = absl::InfiniteFuture();
  for (const Group* group = groups_.first(); group != nullptr; group = groups_.After(*group)) {
    next = std::min(next, ReadyTime(*group));
  }
  return next;
}

bool Batcher::IsBehind(absl::Time now, absl::Duration patience) const {
  if (empty()) return false;
  const Group& next = *parties_.first()->lines.first()->group;
  return IsFull(next) || ReadyTime(next) + patience <= now;
}

Batcher::Line* Batcher::ReadyLine(const Party& party, absl::Time now) const {
  Line* line = party.lines.first();
  while (line != nullptr && ReadyTime(*line->group) > now) line = party.lines.After(*line);
  return line;
}

std::vector<Batcher::Task> Batcher::TakeReadyBatch(absl::Time now) {
  for (const Party* party = parties_.first(); party != nullptr; party = parties_.After(*party)) {
    if (Line* line = ReadyLine(*party, now)) return TakeTurn(*line, /*with_others=*/true);
  }
  return {};
}

std::vector<Batcher::Task> Batcher::TakeReadyBatchOf(
    const std::function<bool(const Account*)>& suits, absl::Time now) {
  for (const Party* party = parties_.first(); party != nullptr; party = parties_.After(*party)) {
    Line* line = suits(party->client) ? ReadyLine(*party, now) : nullptr;
    if (line == nullptr) continue;
    const Ticket& next = *line->tickets.first();
    if (next.tasks_[next.taken_].weight <= limits_.max_weight) {
      return TakeTurn(*line, /*with_others=*/false);
    }
  }
  return {};
}

std::vector<Batcher::Task> Batcher::TakeTurn(Line& leader, bool with_others) {
  Group& group = *leader.group;  // It ends with its last task.
  parties_.MoveToBack(*leader.party);
  leader.party->lines.MoveToBack(leader);

  const int64_t most = std::min<int64_t>(group.jobs, limits_.max_pieces);
  std::vector<Task> batch;
  batch.reserve(most);
  int64_t weight = 0;
  int64_t jobs = 0;
  const auto is_long = [&] { return std::ssize(batch) >= limits_.max_pieces; };
  // False once the batch is full.
  const auto take_from = [&](Source& source) {
    Ticket& ticket = *source.line->tickets.first();
    const auto next_weight = [&] { return weight + ticket.tasks_[ticket.taken_].weight; };
    if (!batch.empty() && next_weight() > limits_.max_weight) return false;
    const int64_t turn_end = std::min(weight + ticket.turn_weight_, limits_.max_weight);
    do {
      weight = next_weight();
      group.weight -= batch.emplace_back(ticket.tasks_[ticket.taken_++]).weight;
    } while (ticket.taken_ < ticket.tasks_.size() && ticket.turn_weight_ > 0 && !is_long() &&
             next_weight() <= turn_end);
    if (&ticket == source.last) source.last = nullptr;
    source.line->tickets.MoveToBack(ticket);
    if (group.line_count > 1) group.lines.MoveToBack(*source.line);
    if (ticket.taken_ == ticket.tasks_.size()) Unlink(ticket);
    return ++jobs < most && !is_long();
  };

  // A line that gives a task goes to the back, so the first round meets each line once.
  const int64_t lines = with_others ? group.line_count : 1;
  sources_.clear();
  while (std::ssize(sources_) < lines) {
    Line* line = sources_.empty() ? &leader : group.lines.first();
    if (!take_from(sources_.emplace_back(Source{line, line->tickets.last()}))) return batch;
  }
  while (true) {
    std::erase_if(sources_, [](const Source& source) { return source.last == nullptr; });
    if (sources_.empty()) return batch;
    for (Source& source : sources_) {
      if (!take_from(source)) return batch;
    }
  }
}

std::vector<Batcher::Task> Batcher::Remove(Ticket& ticket, int first_piece) {
  if (ticket.line_ == nullptr) return {};
  const auto first =
      std::stable_partition(ticket.tasks_.begin() + ticket.taken_, ticket.tasks_.end(),
                            [&](const Task& task) { return task.piece < first_piece; });
  std::vector<Task> removed(first, ticket.tasks_.end());
  ticket.tasks_.erase(first, ticket.tasks_.end());
  for (const Task& task : removed) ticket.line_->group->weight -= task.weight;
  if (ticket.taken_ == ticket.tasks_.size()) Unlink(ticket);
  return removed;
}

std::vector<Batcher::Task> Batcher::TakeAll() {
  std::vector<Task> all;
  while (!empty()) {
    Ticket& ticket = *groups_.first()->lines.first()->tickets.first();
    for (const Task& task : Remove(ticket, 0)) all.push_back(task);
  }
  return all;
}

void Batcher::Unlink(Ticket& ticket) {
  Line& line = *std::exchange(ticket.line_, nullptr);
  Group& group = *line.group;
  Party& party = *line.party;
  line.tickets.Remove(ticket);
  ticket.tasks_.clear();
  ticket.taken_ = 0;
  --group.jobs;
  if (!line.tickets.empty()) return;
  --group.line_count;
  group.lines.Remove(line);
  party.lines.Remove(line);
  lines_.erase({&group, ticket.client_});
  if (party.lines.empty()) {
    parties_.Remove(party);
    by_client_.erase(ticket.client_);
  }
  if (group.lines.empty()) {
    groups_.Remove(group);
    by_key_.erase(by_key_.find(group.key));
  }
}

}  // namespace warpstring
