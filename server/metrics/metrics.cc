#include "server/metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <deque>
#include <fstream>
#include <map>
#include <utility>
#include <vector>

#include "absl/time/clock.h"

namespace warpstring {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;
using prometheus::Registry;
using Labels = std::map<std::string, std::string>;
using Buckets = Histogram::BucketBoundaries;

constexpr char kPrefix[] = "warpstring_";
constexpr int kCodeCount = static_cast<int>(absl::StatusCode::kUnauthenticated) + 1;

Buckets SecondsBuckets() {
  return {25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025,
          0.05,  0.1,   0.25,   0.5,    1,      2.5,  5,      10,   30};
}

Buckets PowerBuckets(int64_t first, int64_t last, int64_t factor) {
  Buckets buckets;
  for (int64_t bound = first; bound <= last; bound *= factor) {
    buckets.push_back(static_cast<double>(bound));
  }
  return buckets;
}

void Observe(Histogram& histogram, absl::Duration time) {
  histogram.Observe(absl::ToDoubleSeconds(time));
}

struct Families {
  Family<Counter>& Counters(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name(kPrefix + name).Help(help).Register(registry);
  }
  Family<Histogram>& Histograms(const std::string& name, const std::string& help) {
    return prometheus::BuildHistogram().Name(kPrefix + name).Help(help).Register(registry);
  }

  Registry registry;
  Family<Counter>& requests = Counters("requests_total", "Calls answered, by status code.");
  Family<Histogram>& request_duration =
      Histograms("request_duration_seconds", "From a request's arrival to its reply or error.");
  Family<Histogram>& queue_duration =
      Histograms("queue_duration_seconds", "How long a request waited for its first batch.");
  Family<Counter>& input_bytes = Counters("input_bytes_total", "Bytes of rows processed.");
  Family<Counter>& output_bytes = Counters("output_bytes_total", "Bytes of results produced.");
  Family<Counter>& rows = Counters("rows_total", "Rows processed.");
  Family<Histogram>& batch_requests = Histograms("batch_requests", "Requests in a batch.");
  Family<Histogram>& batch_bytes = Histograms("batch_bytes", "Bytes of input in a batch.");
  Family<Histogram>& stage_duration =
      Histograms("stage_duration_seconds", "The time that a batch spent in each stage.");
  Family<Counter>& fallbacks =
      Counters("cpu_fallbacks_total", "Pieces of requests that moved from the GPU to the CPU.");
  Family<Counter>& cache_hits =
      Counters("pattern_cache_hits_total", "Calls that found their pattern set compiled.");
  Family<Counter>& cache_misses =
      Counters("pattern_cache_misses_total", "Calls that did not find their pattern set compiled.");
  Family<Histogram>& compile_duration =
      Histograms("pattern_compile_seconds", "The time taken to compile a pattern set.");
};

// The batches of one method on one back end.
class BatchSeries {
 public:
  BatchSeries(Families& families, const Labels& labels)
      : input_bytes_(families.input_bytes.Add(labels)),
        output_bytes_(families.output_bytes.Add(labels)),
        rows_(families.rows.Add(labels)),
        requests_(families.batch_requests.Add(labels, PowerBuckets(1, 4096, 2))),
        bytes_(families.batch_bytes.Add(labels, PowerBuckets(64, int64_t{256} << 20, 4))) {}

  void Count(const BatchRecord& batch) {
    input_bytes_.Increment(static_cast<double>(batch.finished_input_bytes));
    output_bytes_.Increment(static_cast<double>(batch.finished_output_bytes));
    rows_.Increment(static_cast<double>(batch.finished_rows));
    requests_.Observe(batch.requests);
    bytes_.Observe(static_cast<double>(batch.input_bytes));
  }

 private:
  Counter& input_bytes_;
  Counter& output_bytes_;
  Counter& rows_;
  Histogram& requests_;
  Histogram& bytes_;
};

class MethodSeries final : public MethodMetrics {
 public:
  MethodSeries(Families& families, const std::string& name, bool runs_jobs)
      : name_(name),
        duration_(families.request_duration.Add({{"method", name}}, SecondsBuckets())) {
    for (int code = 0; code < kCodeCount; ++code) {
      const std::string code_name = absl::StatusCodeToString(static_cast<absl::StatusCode>(code));
      requests_[code] = &families.requests.Add({{"method", name}, {"code", code_name}});
    }
    if (!runs_jobs) return;
    queue_duration_ = &families.queue_duration.Add({{"method", name}}, SecondsBuckets());
    cpu_.emplace(families, Labels{{"method", name}, {"backend", "cpu"}});
    cuda_.emplace(families, Labels{{"method", name}, {"backend", "cuda"}});
  }

  std::string_view name() const override { return name_; }

  void CountCall(absl::StatusCode code, absl::Duration time,
                 std::optional<absl::Duration> queue_time) override {
    requests_[static_cast<int>(code)]->Increment();
    Observe(duration_, time);
    if (queue_time && queue_duration_ != nullptr) Observe(*queue_duration_, *queue_time);
  }

  void CountBatch(const BatchRecord& batch) {
    auto& series = batch.placement == Placement::kCuda ? cuda_ : cpu_;
    if (series) series->Count(batch);
  }

 private:
  const std::string name_;
  std::array<Counter*, kCodeCount> requests_{};
  Histogram& duration_;
  Histogram* queue_duration_ = nullptr;
  std::optional<BatchSeries> cpu_;
  std::optional<BatchSeries> cuda_;
};

std::vector<prometheus::MetricFamily> CollectGauges(const Gauges& gauges,
                                                    const std::string& version) {
  Registry registry;
  const auto add = [&](const std::string& name, const std::string& help, int64_t value,
                       const Labels& labels = {}) {
    auto& family = prometheus::BuildGauge().Name(kPrefix + name).Help(help).Register(registry);
    family.Add(labels).Set(static_cast<double>(value));
  };
  const SchedulerStats& stats = gauges.scheduler;
  add("build_info", "Always 1. The label is the server's version.", 1, {{"version", version}});
  add("queue_bytes", "Bytes of requests admitted and not yet answered.", stats.queue_bytes);
  add("queue_requests", "Requests that wait or run.", stats.queue_requests);
  add("unsent_bytes", "Bytes of results that have not left yet.", stats.unsent_bytes);
  add("pattern_cache_bytes", "Memory held by compiled pattern sets.", gauges.pattern_cache_bytes);
  add("shm_regions", "Regions of shared memory that are mapped.", gauges.shm_regions);
  add("shm_bytes", "Bytes of shared memory that are mapped.", gauges.shm_bytes);
  add("bit_buffers", "Buffers that EditBits streams hold.", gauges.bit_buffers);
  add("bit_memory_bytes", "Memory that is set aside for those buffers.", gauges.bit_memory_bytes);
  add("open_calls", "Unary calls, from their headers until their reply has left.",
      gauges.open_calls);
  add("open_streams", "Streams of any kind that are open.", gauges.open_streams);
  add("open_connections", "Connections to the gRPC ports.", gauges.open_connections);
  add("receive_bytes", "Bytes of messages that are arriving.", gauges.receive_bytes);
  add("clients", "Tokens, certificates or connections with recent calls.", gauges.clients);

  const auto add_device = [&](const SchedulerStats::Gpu& gpu, const Labels& device) {
    add("cuda_streams", "CUDA streams in the pool.", gpu.streams, device);
    add("cuda_streams_busy", "CUDA streams that are running a batch.", gpu.busy_streams, device);
    add("device_memory_bytes", "GPU memory that the server holds.", gpu.info.used_bytes, device);
    add("device_memory_limit_bytes", "GPU memory that the server may hold.", gpu.info.max_bytes,
        device);
  };
  if (stats.gpus.empty()) add_device({}, {});
  for (const SchedulerStats::Gpu& gpu : stats.gpus) {
    const Labels device = {{"device", gpu.info.label()}};
    add("device_healthy", "1 until the GPU fails, then 0.", gpu.healthy ? 1 : 0, device);
    add_device(gpu, device);
  }
  return registry.Collect();
}

// Empty where /proc is not mounted.
std::optional<int64_t> ResidentBytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages)) return std::nullopt;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

// What other languages' Prometheus clients export by themselves.
std::vector<prometheus::MetricFamily> CollectProcess(absl::Time start) {
  Registry registry;
  const auto add = [&](auto builder, const std::string& name, const std::string& help,
                       double value) {
    builder.Name(kPrefix + name).Help(help).Register(registry).Add({}).Increment(value);
  };
  add(prometheus::BuildGauge(), "process_start_time_seconds",
      "When the server started, in Unix time.", absl::ToDoubleSeconds(start - absl::UnixEpoch()));
  if (timespec used = {}; clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0) {
    add(prometheus::BuildCounter(), "process_cpu_seconds_total", "User and system CPU time.",
        absl::ToDoubleSeconds(absl::DurationFromTimespec(used)));
  }
  if (const std::optional<int64_t> bytes = ResidentBytes()) {
    add(prometheus::BuildGauge(), "process_resident_memory_bytes", "Host memory in use.",
        static_cast<double>(*bytes));
  }
  return registry.Collect();
}

}  // namespace

struct Metrics::Series {
  Histogram& Stage(const std::string& name) {
    return families.stage_duration.Add({{"stage", name}}, SecondsBuckets());
  }

  std::string version;
  absl::Time start = absl::Now();
  Families families;
  std::deque<MethodSeries> methods;
  Histogram& upload = Stage("upload");
  Histogram& compute = Stage("compute");
  Histogram& download = Stage("download");
  Counter& cache_hits = families.cache_hits.Add({});
  Counter& cache_misses = families.cache_misses.Add({});
  Histogram& compile_duration = families.compile_duration.Add({}, SecondsBuckets());
};

Metrics::Metrics(const std::string& version) : series_(std::make_unique<Series>()) {
  series_->version = version;
  for (const char* reason : {"long_row", "device_memory", "device_fault", "regex_unsupported",
                             "regex_long_row", "regex_work"}) {
    series_->families.fallbacks.Add({{"reason", reason}});
  }
}

Metrics::~Metrics() = default;

MethodMetrics& Metrics::AddMethod(const std::string& name, bool runs_jobs) {
  return series_->methods.emplace_back(series_->families, name, runs_jobs);
}

void Metrics::OnBatch(const BatchRecord& batch) {
  for (MethodSeries& method : series_->methods) {
    if (method.name() == batch.method) method.CountBatch(batch);
  }
  if (batch.times.upload) Observe(series_->upload, *batch.times.upload);
  Observe(series_->compute, batch.times.compute);
  if (batch.times.download) Observe(series_->download, *batch.times.download);
}

void Metrics::OnFallback(std::string_view reason) {
  series_->families.fallbacks.Add({{"reason", std::string(reason)}}).Increment();
}

void Metrics::OnLookup(bool hit) {
  (hit ? series_->cache_hits : series_->cache_misses).Increment();
}

void Metrics::OnCompile(absl::Duration time) { Observe(series_->compile_duration, time); }

std::string Metrics::Render(const Gauges& gauges) const {
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(CollectGauges(gauges, series_->version)) +
         serializer.Serialize(CollectProcess(series_->start)) +
         serializer.Serialize(series_->families.registry.Collect());
}

}  // namespace warpstring
