#include "client/cli/bench/load.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace warpstring::cli::bench {
namespace {

class LoadDriver final : public Driver {
 public:
  LoadDriver(const Corpus& corpus, const Trial& trial, const Plan& plan, Window& window,
             size_t thread)
      : corpus_(corpus), trial_(trial), schedule_(plan, window, thread) {}

  std::optional<Ticket> Take(Time now) override { return schedule_.Take(now); }
  Time NextDue() const override { return schedule_.NextDue(); }
  bool IsOver(Time now) override { return schedule_.IsOver(now); }

  void Finish(const Ticket& ticket, const absl::StatusOr<const Reply*>& reply, Time now) override {
    const size_t request = ticket.number % corpus_.pieces.size();
    const Piece& piece = corpus_.pieces[request];
    if (!reply.ok()) {
      schedule_.Fail(ticket, now);
      if (absl::IsUnavailable(reply.status())) results_.refusals.Add(now - ticket.sent);
      CountError(absl::StatusCodeToString(reply.status().code()),
                 std::string(reply.status().message()));
    } else if ((*reply)->Fingerprint() != trial_.fingerprints[request]) {
      schedule_.Fail(ticket, now);
      CountError(kWrongAnswer, absl::StrCat("the answer for the rows from ", corpus_.name, ":",
                                            corpus_.LineOf(piece.first_row),
                                            " differs from the first that the server gave"));
    } else if (schedule_.Answer(ticket, piece.size, now)) {
      CountExecution((*reply)->execution());
    }
  }

  Results TakeResults() {
    results_.timings = schedule_.timings();
    return std::move(results_);
  }

 private:
  void CountError(const std::string& code, std::string message) {
    Errors& errors = results_.errors[code];
    if (errors.count++ == 0) errors.example = std::move(message);
  }

  void CountExecution(const v1::Execution& execution) {
    if (execution.backend() == v1::BACKEND_CPU) ++results_.on_cpu;
    if (execution.backend() == v1::BACKEND_CUDA) ++results_.on_cuda;
    if (execution.backend() == v1::BACKEND_MIXED) ++results_.on_both;
    results_.batch_requests += execution.batch_requests();
  }

  const Corpus& corpus_;
  const Trial& trial_;
  Schedule schedule_;
  Results results_;
};

}  // namespace

Results RunLoad(const Target& target, const Corpus& corpus, const Trial& trial, const Plan& plan) {
  Window window(plan, Clock::now());
  std::vector<std::unique_ptr<LoadDriver>> owners(plan.threads);
  std::vector<Driver*> drivers(plan.threads);
  for (size_t thread = 0; thread < plan.threads; ++thread) {
    owners[thread] = std::make_unique<LoadDriver>(corpus, trial, plan, window, thread);
    drivers[thread] = owners[thread].get();
  }
  Drive(target, trial.workload, plan, drivers);
  Results results;
  for (const std::unique_ptr<LoadDriver>& driver : owners) results.Merge(driver->TakeResults());
  return results;
}

}  // namespace warpstring::cli::bench
