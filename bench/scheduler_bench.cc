// Rates with no transport, for the cases of bench/cases.h: jobs go straight to a Scheduler.
//
//   "backend"             "cpu" or "cuda"
//   "request_bytes"       about how much of the text a job has; by default all of it
//   "copies"              of that whole job in a pass, so that waking the lanes counts for less
//   "threads"             that submit jobs...
//   "in_flight"           ...and how many each may have unanswered
//   "max_batch_requests"  1 turns batching off
//   "cuda_streams"        0 means the server's default
//   "runs"                timed passes over the text, after one to warm up
//
// The work "compile" times the compiling of "words" or "regexes".

#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "bench/cases.h"
#include "bench/workload.h"
#include "kernels/hash/hash.h"
#include "kernels/hash/min_hash.h"
#include "server/backend/cpu_backend.h"
#include "server/backend/cuda_backend.h"
#include "server/scheduler/scheduler.h"

namespace warpstring::bench {
namespace {

using Time = std::chrono::steady_clock;

// What is kept of an answer. Each has a cache line, as different threads fill in neighbours.
struct alignas(64) Reply {
  Time::time_point submitted;
  Time::time_point answered;
  absl::Status status;
  Execution execution;
  uint64_t count = 0;
  uint64_t sum = 0;
};

template <typename T>
absl::Span<const T> ColumnOf(const Answer& answer, int column) {
  if (answer.placed.empty()) return Values<T>(answer.columns[column]);
  const absl::Span<char> bytes = answer.placed[column];
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

std::string ItemsOf(const Json& request) {
  const std::string work = request.at("work");
  if (work == "regex pairs") return "pairs";
  return work == "search" || work == "regex matches" ? "matches" : "hashes";
}

// As their peer does.
void SummarizeHashes(const Answer& answer, const std::string& work, Reply& reply) {
  const bool windows = work == "minimizers";
  const auto values = ColumnOf<uint64_t>(answer, windows ? int{kWindowValues} : int{kHashValues});
  reply.count = values.size();
  if (windows) {
    const auto positions = ColumnOf<uint32_t>(answer, kWindowPositions);
    for (size_t i = 0; i < values.size(); ++i) reply.sum += values[i] * (positions[i] + 1);
  } else if (work == "minhash") {
    constexpr size_t kBands = kDefaultMinHashCount / kBandSize;
    for (size_t i = 0; i < values.size(); ++i) reply.sum += values[i] * (i % kBands + 1);
  } else {
    reply.sum = std::accumulate(values.begin(), values.end(), uint64_t{0});
    if (const auto algorithm = HashNamed(work))
      reply.count /= std::max(DigestBytes(*algorithm) / 8, 1);
  }
}

// Adds up a search as MatchDigest does.
void Summarize(const Answer& answer, const std::string& work, bool is_search, Reply& reply) {
  reply.status = answer.status;
  reply.execution = answer.execution;
  if (!answer.status.ok()) return;
  if (is_search) {
    const auto patterns = ColumnOf<uint32_t>(answer, kSearchPatternIds);
    auto places = ColumnOf<uint32_t>(answer, kSearchStarts);
    if (places.empty()) places = ColumnOf<uint32_t>(answer, kSearchRows);
    reply.count = patterns.size();
    for (size_t i = 0; i < patterns.size(); ++i) {
      reply.sum += MatchDigest::Term(patterns[i], places[i]);
    }
  } else {
    SummarizeHashes(answer, work, reply);
  }
}

std::unique_ptr<Scheduler> MakeScheduler(const Json& request, SchedulerObserver& observer) {
  SchedulerOptions options;
  options.max_response_bytes = kMaxBufferBytes;
  options.max_queue_bytes = 8 * kMaxBufferBytes;
  options.max_batch_requests = request.value("max_batch_requests", options.max_batch_requests);
  std::vector<std::unique_ptr<Backend>> gpus;
  if (request.at("backend") == "cuda") {
    CudaOptions cuda;
    if (const int streams = request.value("cuda_streams", 0); streams > 0) cuda.streams = streams;
    gpus = Take(MakeCudaBackends(cuda));
  }
  return std::make_unique<Scheduler>(options, MakeCpuBackend({}), std::move(gpus), observer);
}

class Load {
 public:
  Load(const Json& request, Materials& materials)
      : work_(request.at("work")),
        is_search_(ItemsOf(request) != "hashes"),
        threads_(std::max(request.value("threads", 1), 1)),
        in_flight_(std::max(request.value("in_flight", 1), 1)),
        copies_(std::max(request.value("copies", 1), 1)),
        scheduler_(MakeScheduler(request, observer_)) {
    const Work work = materials.WorkOf(request);
    if (work.step || request.at("work") == "windows") {
      throw std::runtime_error("only searches and row hashes have a digest");
    }
    operation_ = work.MakeOperation();
    const Input input = materials.InputOf(request);
    if (request.contains("request_bytes")) {
      inputs_ = input.Cut(request.at("request_bytes").get<int64_t>());
    } else {
      inputs_.assign(copies_, input);
      // Shared by all cases, so that its pages are faulted in once.
      static const auto area = std::make_unique_for_overwrite<char[]>(kMaxBufferBytes);
      output_ = area.get();
    }
  }

  int copies() const { return copies_; }

  // One pass over the text.
  std::vector<Reply> Run() {
    std::vector<Reply> replies(inputs_.size());
    TimeInParallel(threads_, threads_, [&](unsigned /*thread*/, size_t share) {
      SubmitAll(inputs_.size() * share / threads_, inputs_.size() * (share + 1) / threads_,
                replies);
    });
    return replies;
  }

 private:
  void SubmitAll(size_t begin, size_t end, std::vector<Reply>& replies) {
    std::atomic<int> unanswered = 0;
    // It polls, so that no lane spends its time on waking this thread.
    const auto wait_until_below = [&](int limit) {
      while (unanswered >= limit) std::this_thread::sleep_for(std::chrono::microseconds(50));
    };
    for (size_t index = begin; index < end; ++index) {
      wait_until_below(in_flight_);
      Reply& reply = replies[index];
      reply.submitted = Time::now();
      absl::StatusOr<Reservation> memory = scheduler_->Admit(inputs_[index].bytes());
      if (!memory.ok()) {
        reply.status = memory.status();
        continue;
      }
      Job job = {.operation = operation_, .input = inputs_[index], .method = "Bench"};
      job.memory = *std::move(memory);
      const int64_t room = kMaxBufferBytes / copies_;
      if (output_ != nullptr) job.output = absl::MakeSpan(output_ + index * room, room);
      ++unanswered;
      scheduler_->Submit(std::move(job), [&](const Answer& answer) {
        reply.answered = Time::now();
        Summarize(answer, work_, is_search_, reply);
        --unanswered;
      });
    }
    wait_until_below(1);
  }

  std::string work_;
  bool is_search_;
  int threads_;
  int in_flight_;
  int copies_;
  std::shared_ptr<const Operation> operation_;
  std::vector<Input> inputs_;
  char* output_ = nullptr;
  SchedulerObserver observer_;
  std::unique_ptr<Scheduler> scheduler_;
};

Json MeasureLoad(const Json& request, Materials& materials) {
  Load load(request, materials);
  const Placement wanted = request.at("backend") == "cuda" ? Placement::kCuda : Placement::kCpu;
  const size_t bytes = materials.TextOf(request).size() * load.copies();
  std::string digest;
  size_t requests = 0;
  double batches = 0;
  const double rate = MedianRate(bytes, std::max(request.value("runs", 5), 1), [&] {
    const std::vector<Reply> replies = load.Run();
    Reply all = {.submitted = Time::time_point::max()};
    requests = replies.size();
    batches = 0;
    for (const Reply& reply : replies) {
      Check(reply.status);
      if (reply.execution.placement != wanted) throw std::runtime_error("a job changed back end");
      all.submitted = std::min(all.submitted, reply.submitted);
      all.answered = std::max(all.answered, reply.answered);
      if (load.copies() == 1 || &reply == &replies.front()) {
        all.count += reply.count;
        all.sum += reply.sum;
      } else if (reply.count != all.count || reply.sum != all.sum) {
        throw std::runtime_error("the copies disagree");
      }
      batches += 1.0 / std::max(reply.execution.batch_requests, 1);
    }
    const std::string found = absl::StrCat(all.count, " ", ItemsOf(request), ", sum ", all.sum);
    if (!digest.empty() && found != digest) throw std::runtime_error("the passes disagree");
    digest = found;
    return std::chrono::duration<double>(all.answered - all.submitted).count();
  });
  return {{"rate", rate},
          {"requests_per_second", rate * 1e9 * requests / bytes},
          {"batch_requests", requests / batches},
          {"digest", digest}};
}

Json MeasureCompile(const Json& request) {
  const bool regexes = request.contains("regexes");
  const std::vector<std::string> patterns = ReadLines(request.at(regexes ? "regexes" : "words"));
  std::vector<double> seconds(std::max(request.value("runs", 3), 1));
  int64_t bytes = 0;
  for (double& run : seconds) {
    const auto start = Time::now();
    const auto note = [&](const auto& set) {
      run = std::chrono::duration<double>(Time::now() - start).count();
      bytes = MemoryBytes(*set);
    };
    regexes ? note(CompileRules(patterns)) : note(CompileWords(patterns));
  }
  std::ranges::sort(seconds);
  return {{"seconds", seconds[seconds.size() / 2]}, {"bytes", bytes}};
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  namespace bench = warpstring::bench;
  bench::Materials materials;
  return bench::ServeCases("scheduler-bench", argc, argv, [&](const bench::Json& request) {
    return request.at("work") == "compile" ? bench::MeasureCompile(request)
                                           : bench::MeasureLoad(request, materials);
  });
}
