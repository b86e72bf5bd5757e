#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/patterns/pattern_cache.h"
#include "server/scheduler/observer.h"
#include "server/scheduler/scheduler.h"

namespace warpstring {

// One RPC's series, found in advance so that a call looks up no labels. Thread-safe.
class MethodMetrics {
 public:
  virtual ~MethodMetrics() = default;

  virtual std::string_view name() const = 0;

  // `queue_time` is empty for a call that never reached the queue.
  virtual void CountCall(absl::StatusCode code, absl::Duration time,
                         std::optional<absl::Duration> queue_time) = 0;
};

// What is read at the moment of a scrape, and so cannot drift.
struct Gauges {
  SchedulerStats scheduler;
  int64_t pattern_cache_bytes = 0;
  int64_t shm_regions = 0;
  int64_t shm_bytes = 0;
  int64_t bit_buffers = 0;
  int64_t bit_memory_bytes = 0;
  int64_t open_calls = 0;
  int64_t open_streams = 0;
  int64_t open_connections = 0;
  int64_t receive_bytes = 0;
  int64_t clients = 0;
};

// Every series that the server exports. Thread-safe, except for AddMethod.
class Metrics : public SchedulerObserver, public PatternCacheObserver {
 public:
  explicit Metrics(const std::string& version);
  ~Metrics() override;

  // Creates an RPC's series, at zero; with `runs_jobs`, those of its batches too. Add every method
  // before the first call arrives. The result lives as long as this object.
  MethodMetrics& AddMethod(const std::string& name, bool runs_jobs);

  void OnBatch(const BatchRecord& batch) override;
  void OnFallback(std::string_view reason) override;
  void OnLookup(bool hit) override;
  void OnCompile(absl::Duration time) override;

  // Prometheus's text format.
  std::string Render(const Gauges& gauges) const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace warpstring
