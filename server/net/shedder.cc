#include "server/net/shedder.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace warpstring {
namespace {

constexpr std::array<Shedder::Step, 4> kSteps = {{{.streams = false, .all = false},
                                                  {.streams = false, .all = true},
                                                  {.streams = true, .all = false},
                                                  {.streams = true, .all = true}}};
constexpr absl::Duration kStepTime = absl::Milliseconds(100);
// Longer than a stream that is ended gets for its last replies.
constexpr absl::Duration kTimeBeforeClosing = absl::Seconds(3);

// A connection has stalled if less than this part of what it holds came between two samples.
constexpr int kStallDivisor = 64;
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

// All strangers are one client.
std::vector<Shedder::Holder> Shedder::Survey(absl::Time now) {
  const bool sample = now >= next_sample_;
  if (sample) next_sample_ = now + kSampleTime;
  const bool eased = connections_.memory().used() <= connections_.memory().mark() / 8 * 7;
  std::vector<Holder> holders;
  std::vector<std::optional<uint64_t>> clients;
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
    clients.push_back(connection->claimed_ ? std::optional(connection->client_) : std::nullopt);
    held_by_client[clients.back()] += held;
    holders.push_back({.connection = std::move(connection),
                       .record = &record,
                       .held = held,
                       .gained = std::max(gained, record.gained)});
  }
  for (size_t i = 0; i < holders.size(); ++i) {
    holders[i].client_held = held_by_client[clients[i]];
    holders[i].connection->siblings_held_ = holders[i].client_held - holders[i].held;
  }
  return holders;
}

// A greedy client goes first, and then whoever has stalled. If all are moving, there is simply too
// much. The ones that are furthest along are then left to finish, or else nobody might.
void Shedder::BeginShedding(std::vector<Holder>& holders, absl::Time now) const {
  std::vector<Holder*> candidates;
  int64_t staying = 0;
  for (Holder& holder : holders) {
    if (holder.held == 0 || holder.record->shedding) continue;
    candidates.push_back(&holder);
    staying += holder.held;
  }
  const int64_t mark = connections_.memory().mark();
  if (staying <= mark) return;

  const int64_t average = staying / std::ssize(candidates);
  const auto blame = [&](const Holder* holder) -> std::tuple<int, int64_t, int64_t> {
    if (holder->client_held > greedy_bytes_) return {3, holder->client_held, holder->held};
    if (holder->held < average / 2) return {0, holder->held, 0};
    if (holder->gained >= holder->held / kStallDivisor) return {1, -holder->held, 0};
    return {2, -holder->gained * 1024 / holder->held, holder->held};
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
