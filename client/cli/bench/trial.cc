#include "client/cli/bench/trial.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "warpstring/error_detail.h"

namespace warpstring::cli::bench {
namespace {

// The trial has its own concurrency, so that it is quick even before a load of one call at a time.
constexpr size_t kBytesInFlight = size_t{16} << 20;
constexpr size_t kMaxCallsInFlight = 128;
constexpr size_t kFirstAreaBytes = 4096;
constexpr int kMaxFruitlessRounds = 40;
constexpr std::chrono::milliseconds kPause{50};

// One attempt at some of the requests. All threads share it.
class Round final : public Driver {
 public:
  struct Outcome {
    Digest digest;
    std::vector<size_t> again;  // The requests that need another round.
    size_t needed_area_bytes = 0;
    absl::Status refusal;  // The last error that another round may cure.
    absl::Status error;    // Of the earliest request that failed for good.
  };

  Round(const Corpus& corpus, std::vector<size_t> requests, size_t area_bytes,
        std::vector<uint64_t>& fingerprints)
      : corpus_(corpus),
        requests_(std::move(requests)),
        area_bytes_(area_bytes),
        fingerprints_(fingerprints) {}

  std::optional<Ticket> Take(Time now) override {
    if (stopped_) return std::nullopt;
    const size_t index = next_++;
    if (index >= requests_.size()) return std::nullopt;
    return Ticket{.number = requests_[index], .due = now, .sent = now};
  }

  void Finish(const Ticket& ticket, const absl::StatusOr<const Reply*>& reply,
              Time /*now*/) override {
    if (!reply.ok()) {
      Fail(ticket.number, reply.status());
      return;
    }
    fingerprints_[ticket.number] = (*reply)->Fingerprint();
    const Digest digest = (*reply)->Summarize(corpus_.pieces[ticket.number].first_row);
    const std::scoped_lock lock(mutex_);
    outcome_.digest.Merge(digest);
  }

  bool IsOver(Time /*now*/) override { return stopped_ || next_ >= requests_.size(); }

  // After the threads have ended.
  Outcome TakeOutcome() {
    const size_t taken = std::min(next_.load(), requests_.size());
    outcome_.again.insert(outcome_.again.end(), requests_.begin() + taken, requests_.end());
    return std::move(outcome_);
  }

 private:
  void Fail(size_t request, const absl::Status& status) {
    const v1::ErrorDetail detail = client::GetErrorDetail(status).value_or(v1::ErrorDetail());
    const bool cramped = absl::IsResourceExhausted(status) && detail.field() == "shared_output" &&
                         std::cmp_greater(detail.needed(), area_bytes_);
    const std::scoped_lock lock(mutex_);
    if (cramped) {
      outcome_.needed_area_bytes = std::max<size_t>(outcome_.needed_area_bytes, detail.needed());
    } else {
      stopped_ = true;
    }
    if (cramped || absl::IsUnavailable(status)) {
      outcome_.again.push_back(request);
      outcome_.refusal = status;
    } else if (outcome_.error.ok() || request < failed_request_) {
      failed_request_ = request;
      outcome_.error = Locate(request, status, detail);
    }
  }

  absl::Status Locate(size_t request, const absl::Status& status,
                      const v1::ErrorDetail& detail) const {
    if (detail.has_row()) {
      const int64_t line = corpus_.LineOf(corpus_.pieces[request].first_row + detail.row());
      return {status.code(), absl::StrCat(corpus_.name, ":", line, ": ", detail.message())};
    }
    if (!absl::IsResourceExhausted(status)) return status;
    return {status.code(), absl::StrCat(status.message(), "; try a smaller --request-bytes")};
  }

  const Corpus& corpus_;
  const std::vector<size_t> requests_;
  const size_t area_bytes_;
  std::vector<uint64_t>& fingerprints_;
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  Outcome outcome_;            // Guarded by mutex_.
  size_t failed_request_ = 0;  // Guarded by mutex_.
};

class TrialRunner {
 public:
  TrialRunner(const Target& target, const Operation& operation, const Corpus& corpus,
              const Plan& plan, const std::string& shm_socket)
      : target_(target),
        operation_(operation),
        corpus_(corpus),
        plan_(plan),
        areas_{.socket = shm_socket, .bytes = kFirstAreaBytes},
        fingerprints_(corpus.pieces.size()) {}

  absl::StatusOr<Trial> Run() {
    // A large region is slow to attach, so the first request alone gives a guess at the areas.
    const size_t probed = plan_.transport == Transport::kShm ? 1 : 0;
    if (probed > 0) {
      if (absl::Status status = Answer(0, probed, 1); !status.ok()) return status;
    }
    const size_t count = corpus_.pieces.size();
    const size_t concurrency =
        std::max(plan_.connections,
                 std::min({kBytesInFlight / plan_.request_bytes, kMaxCallsInFlight, count}));
    areas_.count = plan_.concurrency;
    if (absl::Status status = Answer(probed, count, concurrency); !status.ok()) {
      return status;
    }
    return Trial{*std::move(workload_), std::move(fingerprints_), digest_};
  }

 private:
  absl::Status Prepare(size_t count) {
    workload_.reset();  // The server's quota may not hold two regions.
    absl::StatusOr<Workload> workload = Workload::Create(operation_, corpus_, count, plan_, areas_);
    if (!workload.ok()) return workload.status();
    workload_ = *std::move(workload);
    return absl::OkStatus();
  }

  absl::Status Answer(size_t first, size_t end, size_t concurrency) {
    areas_.count = std::max(areas_.count, concurrency);
    if (absl::Status status = Prepare(end); !status.ok()) return status;
    std::vector<size_t> pending;
    for (size_t request = first; request < end; ++request) pending.push_back(request);
    int fruitless = 0;
    while (!pending.empty()) {
      const Plan plan = WithConcurrency(plan_, concurrency, std::thread::hardware_concurrency());
      Round round(corpus_, pending, areas_.bytes, fingerprints_);
      Drive(target_, *workload_, plan, std::vector<Driver*>(plan.threads, &round));
      Round::Outcome outcome = round.TakeOutcome();
      if (!outcome.error.ok()) return outcome.error;
      digest_.Merge(outcome.digest);
      fruitless = outcome.again.size() == pending.size() ? fruitless + 1 : 0;
      if (fruitless == kMaxFruitlessRounds) return outcome.refusal;
      pending = std::move(outcome.again);
      if (outcome.needed_area_bytes > 0) {
        areas_.bytes = outcome.needed_area_bytes / 4 * 5;
        if (absl::Status status = Prepare(end); !status.ok()) return status;
      } else if (!pending.empty()) {
        concurrency = (concurrency + 1) / 2;
        std::this_thread::sleep_for(kPause);
      }
    }
    return absl::OkStatus();
  }

  const Target& target_;
  const Operation& operation_;
  const Corpus& corpus_;
  const Plan& plan_;
  OutputAreas areas_;
  std::optional<Workload> workload_;
  std::vector<uint64_t> fingerprints_;
  Digest digest_;
};

}  // namespace

absl::StatusOr<Trial> RunTrial(const Target& target, const Operation& operation,
                               const Corpus& corpus, const Plan& plan,
                               const std::string& shm_socket) {
  return TrialRunner(target, operation, corpus, plan, shm_socket).Run();
}

}  // namespace warpstring::cli::bench
