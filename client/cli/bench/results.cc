#include "client/cli/bench/results.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/json.h"

namespace warpstring::cli::bench {
namespace {

struct Figures {
  explicit Figures(const Report& report)
      : seconds(std::chrono::duration<double>(report.plan.length).count()),
        requests_per_second(report.results.timings.work_requests / seconds),
        bytes_per_second(report.results.timings.work_bytes / seconds) {
    const Timings& timings = report.results.timings;
    const auto micros = [](std::chrono::nanoseconds time) {
      return std::chrono::duration<double, std::micro>(time).count();
    };
    p50 = micros(timings.latency.Percentile(500));
    p99 = micros(timings.latency.Percentile(990));
    p999 = micros(timings.latency.Percentile(999));
    max = micros(timings.latency.max());
    refusal_p50 = micros(report.results.refusals.Percentile(500));
    refusal_p99 = micros(report.results.refusals.Percentile(990));
    if (timings.requests > 0) {
      batch_requests = static_cast<double>(report.results.batch_requests) /
                       static_cast<double>(timings.requests);
    }
  }

  double seconds;
  double requests_per_second;
  double bytes_per_second;
  double p50 = 0;
  double p99 = 0;
  double p999 = 0;
  double max = 0;
  double refusal_p50 = 0;
  double refusal_p99 = 0;
  double batch_requests = 0;
};

std::string Latency(double micros) {
  if (micros < 1e3) return absl::StrFormat("%.0f us", micros);
  if (micros < 1e6) return absl::StrFormat("%.2f ms", micros / 1e3);
  return absl::StrFormat("%.2f s", micros / 1e6);
}

std::string Rate(double bytes_per_second) {
  if (bytes_per_second < 1e6) return absl::StrFormat("%.2f kB/s", bytes_per_second / 1e3);
  if (bytes_per_second < 1e9) return absl::StrFormat("%.2f MB/s", bytes_per_second / 1e6);
  return absl::StrFormat("%.2f GB/s", bytes_per_second / 1e9);
}

std::string Counted(size_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string DescribeLoad(const Plan& plan) {
  return absl::StrCat(plan.rate > 0 ? absl::StrCat(plan.rate, " requests/s, at most ") : "",
                      Counted(plan.concurrency, "call"), " in flight, ",
                      Counted(plan.connections, "connection"), ", ", NameOf(plan.transport));
}

std::string DescribeErrors(const std::map<std::string, Errors>& errors) {
  std::string text;
  for (const auto& [code, each] : errors) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", each.count, " ", code);
  }
  return text.empty() ? "none" : text;
}

}  // namespace

void Results::Merge(const Results& other) {
  timings.Merge(other.timings);
  refusals.Merge(other.refusals);
  for (const auto& [code, theirs] : other.errors) {
    Errors& ours = errors[code];
    if (ours.count == 0) ours.example = theirs.example;
    ours.count += theirs.count;
  }
  on_cpu += other.on_cpu;
  on_cuda += other.on_cuda;
  on_both += other.on_both;
  batch_requests += other.batch_requests;
}

std::string Report::ToJson() const {
  const Figures figures(*this);
  std::string text;
  JsonLine json(text);
  json.Number("requests", results.timings.requests).Number("unsent", results.timings.unsent);
  json.BeginObject("errors");
  for (const auto& [code, errors] : results.errors) json.Number(code, errors.count);
  json.EndObject().Real("seconds", figures.seconds);
  json.Real("requests_per_second", figures.requests_per_second);
  json.Real("bytes_per_second", figures.bytes_per_second);
  json.BeginObject("latency_us").Real("p50", figures.p50).Real("p99", figures.p99);
  json.Real("p999", figures.p999).Real("max", figures.max).EndObject();
  if (results.refusals.count() > 0) {
    json.BeginObject("refusal_us").Real("p50", figures.refusal_p50);
    json.Real("p99", figures.refusal_p99).EndObject();
  }
  json.BeginObject("backends").Number("cpu", results.on_cpu).Number("cuda", results.on_cuda);
  json.Number("mixed", results.on_both).EndObject();
  json.Real("batch_requests", figures.batch_requests);
  json.Bytes("transport", NameOf(plan.transport)).Real("rate", plan.rate);
  json.Number("concurrency", plan.concurrency).Number("connections", plan.connections);
  json.Number("threads", plan.threads).Number("distinct_requests", distinct_requests);
  json.Number("file_bytes", file_bytes).Number("used_bytes", used_bytes);
  json.Bytes("digest", digest).End();
  return text;
}

std::string Report::ToTable() const {
  const Figures figures(*this);
  const Timings& timings = results.timings;
  std::string text;
  const auto add = [&text](const char* label, const std::string& value) {
    absl::StrAppendFormat(&text, "%-12s%s\n", label, value);
  };
  add("input", absl::StrCat(used_bytes < file_bytes
                                ? absl::StrCat("the first ", used_bytes, " of ", file_bytes)
                                : absl::StrCat(used_bytes),
                            " bytes in ", Counted(distinct_requests, "request")));
  add("load", DescribeLoad(plan));
  add("timed", absl::StrCat(Counted(timings.requests, "request"), " in ", figures.seconds, " s"));
  add("throughput", absl::StrFormat("%s, %.1f requests/s", Rate(figures.bytes_per_second),
                                    figures.requests_per_second));
  if (timings.latency.count() > 0) {
    add("latency",
        absl::StrFormat("p50 %s, p99 %s, p99.9 %s, max %s", Latency(figures.p50),
                        Latency(figures.p99), Latency(figures.p999), Latency(figures.max)));
  }
  if (timings.unsent > 0) {
    add("backlog", Counted(timings.unsent, "request") + " never sent: the rate was not kept up");
  }
  add("back ends", absl::StrFormat("cpu %d, cuda %d, mixed %d", results.on_cpu, results.on_cuda,
                                   results.on_both));
  add("batches", absl::StrFormat("%.1f requests on average", figures.batch_requests));
  add("errors", DescribeErrors(results.errors));
  if (results.refusals.count() > 0) {
    add("refusals", absl::StrFormat("p50 %s, p99 %s", Latency(figures.refusal_p50),
                                    Latency(figures.refusal_p99)));
  }
  add("digest", digest);
  return text;
}

}  // namespace warpstring::cli::bench
