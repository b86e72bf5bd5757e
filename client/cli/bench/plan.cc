#include "client/cli/bench/plan.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/cli/numbers.h"

namespace warpstring::cli::bench {
namespace {

using Text = std::optional<std::string>;

constexpr uint64_t kMaxBytes = 1 << 30;
constexpr double kMaxSeconds = 604'800;
// Well within what one thread can send and parse.
constexpr double kCallsPerThread = 10'000;
constexpr double kBytesPerThread = 500e6;

// With the units of the server's flags. Zero if it is not a size up to kMaxBytes.
uint64_t ParseSize(const std::string& text) {
  constexpr std::pair<const char*, uint64_t> kUnits[] = {
      {"", 1},          {"b", 1},         {"kb", 1'000},   {"mb", 1'000'000}, {"gb", 1'000'000'000},
      {"kib", 1 << 10}, {"mib", 1 << 20}, {"gib", 1 << 30}};
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const uint64_t count = ParseUnsigned(text.substr(0, digits)).value_or(0);
  const std::string unit = absl::AsciiStrToLower(text.substr(digits));
  for (const auto& [name, bytes] : kUnits) {
    if (unit == name && count <= kMaxBytes / bytes) return count * bytes;
  }
  return 0;
}

// Leaves a value as it is if its flag was not given, and keeps the first error.
class FlagReader {
 public:
  void Size(const char* flag, const Text& text, size_t& value) {
    if (!text.has_value()) return;
    const uint64_t bytes = ParseSize(*text);
    if (bytes == 0) {
      Refuse(flag, "a size from 1 to 1GiB, such as 256 or 2MB", *text);
    } else {
      value = bytes;
    }
  }

  void Count(const char* flag, const Text& text, size_t max, size_t& value) {
    if (!text.has_value()) return;
    const absl::StatusOr<uint64_t> count = ParseNumberFlag(flag, *text, 1, max);
    status_.Update(count.status());
    value = count.value_or(value);
  }

  void Real(const char* flag, const Text& text, double min, double max, double& value) {
    if (!text.has_value()) return;
    double number = 0;
    if (absl::SimpleAtod(*text, &number) && number >= min && number <= max) {
      value = number;
    } else {
      Refuse(flag, absl::StrCat("a number from ", min, " to ", std::llround(max)), *text);
    }
  }

  void Seconds(const char* flag, const Text& text, double min, std::chrono::nanoseconds& value) {
    double seconds = std::chrono::duration<double>(value).count();
    Real(flag, text, min, kMaxSeconds, seconds);
    value = std::chrono::nanoseconds(std::llround(seconds * 1e9));
  }

  void Name(const char* flag, const Text& text, Transport& value) {
    if (!text.has_value()) return;
    for (const Transport each : {Transport::kGrpc, Transport::kStream, Transport::kShm}) {
      value = each;
      if (*text == NameOf(each)) return;
    }
    Refuse(flag, "grpc, stream or shm", *text);
  }

  const absl::Status& status() const { return status_; }

 private:
  void Refuse(const char* flag, const std::string& wanted, const std::string& text) {
    status_.Update(
        absl::InvalidArgumentError(absl::StrCat(flag, " must be ", wanted, ", not '", text, "'")));
  }

  absl::Status status_;
};

// gRPC's own threads, and often the server, need the other cores. A thread that keeps a rate polls
// the clock, so a rate gets no more threads than it needs.
size_t DefaultThreads(const Plan& plan, size_t cores) {
  const size_t most = std::clamp<size_t>(cores / 2, 1, 8);
  if (plan.rate == 0) return most;
  const double share =
      std::max(1 / kCallsPerThread, static_cast<double>(plan.request_bytes) / kBytesPerThread);
  return std::min(most, static_cast<size_t>(std::ceil(plan.rate * share)));
}

Plan WithoutIdleParts(Plan plan) {
  plan.connections = std::min(plan.connections, plan.concurrency);
  plan.threads = std::min(
      plan.threads, plan.transport == Transport::kStream ? plan.connections : plan.concurrency);
  return plan;
}

}  // namespace

const char* NameOf(Transport transport) {
  if (transport == Transport::kGrpc) return "grpc";
  return transport == Transport::kStream ? "stream" : "shm";
}

absl::StatusOr<Plan> MakePlan(const Flags& flags, size_t cores) {
  Plan plan;
  FlagReader read;
  read.Size("--request-bytes", flags.request_bytes, plan.request_bytes);
  read.Size("--row-bytes", flags.row_bytes, plan.row_bytes);
  read.Name("--transport", flags.transport, plan.transport);
  read.Real("--rate", flags.rate, 0.001, 1e9, plan.rate);
  // Through shared memory, each call in flight costs an output area.
  if (plan.rate > 0 && plan.transport != Transport::kShm) plan.concurrency = 256;
  read.Count("--concurrency", flags.concurrency, 65'536, plan.concurrency);
  read.Count("--connections", flags.connections, 1024, plan.connections);
  plan.threads = DefaultThreads(plan, cores);
  read.Count("--threads", flags.threads, 256, plan.threads);
  read.Seconds("--seconds", flags.seconds, 0.001, plan.length);
  read.Seconds("--warm-up", flags.warm_up, 0, plan.warm_up);
  if (!read.status().ok()) return read.status();
  return WithoutIdleParts(plan);
}

Plan WithConcurrency(Plan plan, size_t concurrency, size_t cores) {
  plan.rate = 0;
  plan.concurrency = concurrency;
  plan.threads = DefaultThreads(plan, cores);
  return WithoutIdleParts(plan);
}

}  // namespace warpstring::cli::bench
