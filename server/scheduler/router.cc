#include "server/scheduler/router.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "absl/hash/hash.h"

namespace warpstring {
namespace {

constexpr int kCpu = static_cast<int>(Placement::kCpu);
constexpr int kGpu = static_cast<int>(Placement::kCuda);

// Added to a job's weight, because tiny jobs all take about as long.
constexpr int64_t kBaseWeight = 1024;
constexpr size_t kMaxKinds = 8192;
// The first job pays for cold caches and for uploading tables.
constexpr int kFirstTrials = 2;
constexpr int kMinJobsBetweenTrials = 32;
constexpr double kTrialShare = 0.01;
// A side that has been idle may take this many times as long as it would in steady use...
constexpr int kColdFactor = 2;
// ...and is still warming up while each trial takes less than this share of the one before.
constexpr double kWarmingShare = 0.95;

}  // namespace

absl::Duration Router::Samples::Typical() const {
  if (count_ == 0) return absl::ZeroDuration();
  auto sorted = times_;
  const int64_t size = std::min(count_, std::ssize(times_));
  std::nth_element(sorted.begin(), sorted.begin() + (size - 1) / 2, sorted.begin() + size);
  return sorted[(size - 1) / 2];
}

bool Router::TrialIsDue(const Kind& kind, int slower) {
  if (kind.trial_running) return false;
  const Samples& samples = kind.samples[slower];
  const absl::Duration best = kind.samples[1 - slower].Typical();
  if (samples.count() < kFirstTrials && samples.Typical() <= 4 * best) return true;
  if (kind.trials_in_a_row > 0 && samples.count() > 0) {
    const absl::Duration latest = samples.Recent(0);
    const bool cold = kind.trials_in_a_row == 1 || samples.count() == 1 ||
                      latest < samples.Recent(1) * kWarmingShare;
    if (latest < (cold ? kColdFactor : 1) * best) return true;
  }
  const absl::Duration loss =
      (samples.Typical() - best) * (samples.Typical() < kColdFactor * best ? 2 : 1);
  return kind.jobs_since_trial >= kMinJobsBetweenTrials &&
         kind.jobs_since_trial * best * kTrialShare >= loss;
}

Router::Choice Router::Choose(const Request& request) {
  const auto weight = static_cast<uint64_t>(request.weight + kBaseWeight);
  const auto octave = static_cast<int>(std::bit_width(weight));
  const auto identity = std::make_tuple(request.key, octave, request.variant);
  Choice choice = {
      .kind = absl::Hash<decltype(identity)>()(identity),
      .scale = static_cast<double>(weight) / static_cast<double>(std::bit_floor(weight))};

  const std::lock_guard lock(mutex_);
  if (kinds_.size() >= kMaxKinds) {
    // Most are then the sets and seeds of clients that have gone. Those in use are soon learnt
    // again.
    kinds_.clear();
  }
  Kind& kind = kinds_[choice.kind];
  std::array<absl::Duration, 2> times;
  std::array<absl::Duration, 2> waits;
  std::array<absl::Duration, 2> costs;
  const int others = loads_[kCpu].jobs + loads_[kGpu].jobs;
  for (const int side : {kCpu, kGpu}) {
    const Load& load = loads_[side];
    const Demand& demand = request.demands[side];
    times[side] = kind.samples[side].Typical() * choice.scale;
    // Jobs take turns, so none waits longer for another than it runs itself.
    if (demand.lanes > 0 && load.lanes + demand.lanes > demand.of_lanes) {
      waits[side] = std::min(load.time, times[side] * load.jobs);
    }
    // A lane of either side keeps a core busy, which the other requests need to come and go.
    const absl::Duration core_time = times[side] * std::max(demand.lanes, 1);
    costs[side] = waits[side] + times[side] + others * core_time / request.demands[kCpu].of_lanes;
  }

  int side = kGpu;
  if (kind.samples[kGpu].count() >= kFirstTrials) {
    const bool cpu_known = kind.samples[kCpu].count() > 0;
    if (cpu_known && costs[kCpu] < costs[kGpu]) side = kCpu;
    const int slower = cpu_known && times[kCpu] < times[kGpu] ? kGpu : kCpu;
    if (side == slower) {
      kind.jobs_since_trial = 0;
    } else if (TrialIsDue(kind, slower)) {
      choice.patience = 2 * (waits[side] + times[side]) + waits[slower];
      side = slower;
      kind.jobs_since_trial = 0;
      kind.trial_running = true;
      ++kind.trials_in_a_row;
    } else {
      if (!kind.trial_running) kind.trials_in_a_row = 0;
      kind.jobs_since_trial = std::min(kind.jobs_since_trial + 1, 1 << 30);
    }
  }

  const Demand& demand = request.demands[side];
  choice.placement = static_cast<Placement>(side);
  if (waits[side] > absl::ZeroDuration()) {
    choice.own_share = absl::FDivDuration(times[side], times[side] + waits[side]);
  }
  choice.lanes = demand.lanes;
  choice.load = times[side] * demand.lanes / demand.of_lanes;
  loads_[side].jobs += demand.lanes > 0 ? 1 : 0;
  loads_[side].lanes += demand.lanes;
  loads_[side].time += choice.load;
  return choice;
}

void Router::End(const Choice& choice, std::optional<absl::Duration> time) {
  const auto side = static_cast<int>(choice.placement);
  const std::lock_guard lock(mutex_);
  loads_[side].jobs -= choice.lanes > 0 ? 1 : 0;
  loads_[side].lanes -= choice.lanes;
  loads_[side].time -= choice.load;
  const auto found = kinds_.find(choice.kind);
  if (found == kinds_.end()) return;
  if (choice.patience != absl::InfiniteDuration()) found->second.trial_running = false;
  if (time) found->second.samples[side].Add(*time / choice.scale);
}

}  // namespace warpstring
