#include "server/net/shedder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace warpstring {
namespace {

constexpr std::array<Shedder::Step, 4> kSteps = {{{.streams = false, .all = false},
                                                  {.streams = false, .all = true},
                                                  {.streams = true, .all = false},
                                                  {.streams = true, .all = true}}};
constexpr absl::Duration kStepTime = absl::Milliseconds(100);
// Longer than a stream that is ended gets for its last replies.
constexpr absl::Duration kTimeBeforeClosing = absl::Seconds(3);

// A connection is slow if less than this part of what it holds came between two samples.
constexpr int kSlowDivisor = 4;
constexpr int64_t kLeastSlowBytes = 128 << 10;  // More than a few health watchers hold.
constexpr absl::Duration kSampleTime = absl::Seconds(1);

constexpr std::chrono::milliseconds kBusyPause{5};
constexpr std::chrono::milliseconds kIdlePause{250};

}  // namespace

Shedder::Shedder(Connections& connections, int64_t max_request_bytes, EndCalls end_calls)
    : connections_(connections),
      greedy_bytes_(std::max(connections.memory().max_bytes() / 4, max_request_bytes)),
      end_calls_(std::move(end_calls)) {}

void Shedder::Run(const std::stop_token& stop) {
  ReceiveMemory& memory = connections_.memory();
  const std::stop_callback wake(stop, [&] { memory.RaiseAlarm(); });
  const auto start = std::chrono::steady_clock::now();
  while (!stop.stop_requested()) {
    if (Act(absl::UnixEpoch() + absl::FromChrono(std::chrono::steady_clock::now() - start))) {
      std::this_thread::sleep_for(kBusyPause);
    } else {
      memory.AwaitAlarm(kIdlePause);
    }
  }
}

bool Shedder::Act(absl::Time now) {
  std::vector<Holder> holders = Survey(now);
  BeginShedding(holders, now);
  bool busy = connections_.memory().used() > connections_.memory().mark();
  for (const Holder& holder : holders) {
    Escalate(holder, now);
    holder.connection->ResumeIfAllowed();
    busy = busy || holder.record->shedding || holder.connection->paused_;
  }
  return busy;
}

std::vector<Shedder::Holder> Shedder::Survey(absl::Time now) {
  const bool sample = now >= next_sample_;
  if (sample) next_sample_ = now + kSampleTime;
  const bool eased = connections_.memory().used() <= connections_.memory().mark() / 8 * 7;
  std::vector<Holder> holders;
  absl::flat_hash_map<std::optional<uint64_t>, int64_t> held_by_client;
  std::map<uint64_t, Record> earlier = std::exchange(records_, {});
  for (std::shared_ptr<Connection>& connection : connections_.All()) {
    records_.insert(earlier.extract(connection->id()));
    Record& record = records_[connection->id()];
    const int64_t held = connection->held_;
    const Connection::Snapshot& sampled = connection->at_sample_;
    const int64_t gained = std::max<int64_t>(0, held - (sampled.held - sampled.freed));
    if (sample) {
      record.gained = gained;
      connection->Take(connection->at_sample_);
    }
    if (eased || connection->at_shedding_.freed >= connection->at_shedding_.held / 3) {
      record.shedding.reset();
    }
    const auto client = connection->claimed_ ? std::optional(connection->client_) : std::nullopt;
    held_by_client[client] += held;
    holders.push_back({.connection = std::move(connection),
                       .record = &record,
                       .client = client,
                       .held = held,
                       .gained = std::max(gained, record.gained)});
  }
  for (Holder& holder : holders) {
    holder.client_held = held_by_client[holder.client];
    holder.connection->siblings_held_ = holder.client_held - holder.held;
  }
  return holders;
}

// A greedy client goes first. Within that, or among the rest, it is whoever is slowest. If all move
// at about one pace there is simply too much, and the ones that are furthest along are left to
// finish, or else nobody might.
void Shedder::BeginShedding(std::vector<Holder>& holders, absl::Time now) const {
  std::vector<Holder*> candidates;
  absl::flat_hash_set<std::optional<uint64_t>> clients;
  int64_t staying = 0;
  for (Holder& holder : holders) {
    if (holder.held == 0 || holder.record->shedding) continue;
    candidates.push_back(&holder);
    clients.insert(holder.client);
    staying += holder.held;
  }
  const int64_t mark = connections_.memory().mark();
  if (staying <= mark) return;

  const int64_t average = staying / std::ssize(candidates);
  const int64_t client_average = staying / std::ssize(clients);
  const auto blame = [&](const Holder* holder) -> std::array<int64_t, 4> {
    const int64_t held = holder->held;
    const int64_t greed = holder->client_held > greedy_bytes_ ? holder->client_held : 0;
    if (held > kLeastSlowBytes && holder->gained < held / kSlowDivisor) {
      const auto pace = static_cast<int64_t>(std::bit_width<uint64_t>(holder->gained) / 2);
      return {greed, 2, -pace, pace == 0 ? held : -held};
    }
    if (held >= average && holder->client_held >= client_average) return {greed, 1, -held, 0};
    return {greed, 0, holder->client_held, held};
  };
  std::ranges::sort(candidates, std::greater(), blame);
  for (const Holder* holder : candidates) {
    if (staying <= mark) break;
    staying -= holder->held;
    holder->connection->Take(holder->connection->at_shedding_);
    holder->record->shedding = {.due = now, .close_at = now + kTimeBeforeClosing};
  }
}

void Shedder::Escalate(const Holder& holder, absl::Time now) {
  std::optional<Shedding>& shedding = holder.record->shedding;
  if (!shedding) return;
  while (now >= shedding->due && shedding->next_step < kSteps.size()) {
    if (end_calls_(holder.connection->id(), kSteps[shedding->next_step++])) {
      shedding->due = now + kStepTime;
    }
  }
  if (now >= shedding->close_at) holder.connection->Close();
}

}  // namespace warpstring
