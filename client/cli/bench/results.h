#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "client/cli/bench/plan.h"
#include "client/cli/bench/schedule.h"

namespace warpstring::cli::bench {

// What stands among the status codes for a reply that differs from the trial's.
inline constexpr char kWrongAnswer[] = "WRONG_ANSWER";

struct Errors {
  int64_t count = 0;
  std::string example;
};

// What the load came to, on one thread or on all.
struct Results {
  void Merge(const Results& other);

  Timings timings;
  std::map<std::string, Errors> errors;  // By code, from the warm-up to the last call.
  Histogram refusals;                    // The time from sending to UNAVAILABLE, likewise.
  // Over the timed calls.
  int64_t on_cpu = 0;
  int64_t on_cuda = 0;
  int64_t on_both = 0;
  int64_t batch_requests = 0;
};

struct Report {
  std::string ToJson() const;
  std::string ToTable() const;

  Plan plan;
  Results results;
  std::string digest;
  size_t file_bytes = 0;
  size_t used_bytes = 0;
  size_t distinct_requests = 0;
};

}  // namespace warpstring::cli::bench
