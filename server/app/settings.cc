#include "server/app/settings.h"

#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/arithmetic/multiply.h"
#include "server/app/byte_size.h"

namespace warpstring {
namespace {

using Kind = Setting::Kind;
using Texts = std::vector<std::string>;

constexpr int64_t kKiB = int64_t{1} << 10;
constexpr int64_t kMiB = int64_t{1} << 20;
constexpr int64_t kTiB = int64_t{1} << 40;

struct Range {
  int64_t least;
  int64_t most;
};

absl::Status IsNot(const std::string& value, const std::string& wanted) {
  return absl::InvalidArgumentError(absl::StrCat("'", value, "' is not ", wanted));
}

Setting Number(const char* name, const char* help, Range range, int64_t initial,
               const std::function<void(int)>& set) {
  const auto read = [range, set](const Texts& values) {
    int value = 0;
    if (!absl::SimpleAtoi(values[0], &value) || value < range.least || value > range.most) {
      return IsNot(values[0],
                   absl::StrCat("a whole number from ", range.least, " to ", range.most));
    }
    set(value);
    return absl::OkStatus();
  };
  return {name, Kind::kNumber, "NUMBER", help, absl::StrCat(initial), read};
}

Setting Number(const char* name, const char* help, Range range, int& target) {
  return Number(name, help, range, target, [&target](int value) { target = value; });
}

Setting LargeNumber(const char* name, const char* help, Range range, int64_t& target) {
  const auto read = [range, &target](const Texts& values) {
    int64_t value = 0;
    if (!absl::SimpleAtoi(values[0], &value) || value < range.least || value > range.most) {
      return IsNot(values[0],
                   absl::StrCat("a whole number from ", range.least, " to ", range.most));
    }
    target = value;
    return absl::OkStatus();
  };
  return {name, Kind::kNumber, "NUMBER", help, absl::StrCat(target), read};
}

Setting Time(const char* name, const char* help, Range range, absl::Duration unit,
             absl::Duration& target) {
  return Number(name, help, range, target / unit,
                [&target, unit](int value) { target = value * unit; });
}

Setting Size(const char* name, const std::string& help, Range range,
             const std::vector<int64_t*>& targets) {
  const auto read = [range, targets](const Texts& values) {
    const std::optional<int64_t> bytes = ParseByteSize(values[0]);
    if (!bytes || *bytes < range.least || *bytes > range.most) {
      return IsNot(values[0], absl::StrCat("a size from ", FormatByteSize(range.least), " to ",
                                           FormatByteSize(range.most)));
    }
    for (int64_t* target : targets) *target = *bytes;
    return absl::OkStatus();
  };
  const std::string initial = targets.size() == 1 ? FormatByteSize(*targets[0]) : "";
  return {name, Kind::kSize, "SIZE", help, initial, read};
}

// An empty path is refused, as a script's unset variable must not turn authentication off.
Setting Path(const char* name, const char* help, std::string& target) {
  const auto read = [&target](const Texts& values) {
    if (values[0].empty()) return absl::InvalidArgumentError("the path is empty");
    target = values[0];
    return absl::OkStatus();
  };
  return {name, Kind::kPath, "PATH", help, "", read};
}

Setting Switch(const char* name, const char* help, bool& target) {
  const auto read = [&target](const Texts& values) {
    target = values[0] == "true";
    return absl::OkStatus();
  };
  return {name, Kind::kSwitch, "", help, "", read};
}

// `choices` are in the order of the enum's values.
template <typename Enum>
Setting Choice(const char* name, const char* help, const Texts& choices, Enum& target) {
  const auto read = [choices, &target](const Texts& values) {
    for (size_t i = 0; i < choices.size(); ++i) {
      if (values[0] != choices[i]) continue;
      target = static_cast<Enum>(i);
      return absl::OkStatus();
    }
    return IsNot(values[0], absl::StrCat(absl::StrJoin(choices.begin(), choices.end() - 1, ", "),
                                         " or ", choices.back()));
  };
  const std::string& initial = choices[static_cast<size_t>(target)];
  return {name, Kind::kText, absl::StrJoin(choices, "|"), help, initial, read};
}

Setting Addresses(const char* name, const char* help, std::vector<Address>& target) {
  const auto read = [&target](const Texts& values) {
    if (values.empty()) return absl::InvalidArgumentError("it needs an address");
    target.clear();
    for (const std::string& value : values) {
      absl::StatusOr<Address> address = Address::Parse(value);
      if (!address.ok()) return address.status();
      target.push_back(*std::move(address));
    }
    return absl::OkStatus();
  };
  return {name, Kind::kList, "ADDRESS", help, target[0].ToString(), read};
}

Setting Devices(const char* name, const char* help, std::vector<int>& target) {
  const auto read = [&target](const Texts& values) {
    target.clear();
    for (const std::string& value : values) {
      if (!absl::SimpleAtoi(value, &target.emplace_back()) || target.back() < 0) {
        return IsNot(value, "the number of a GPU, counted from 0");
      }
    }
    return absl::OkStatus();
  };
  return {name, Kind::kNumberList, "NUMBER", help, "", read};
}

Setting HostAndPort(const char* name, const char* help, Address& target) {
  const auto read = [&target](const Texts& values) {
    absl::StatusOr<Address> address = Address::Parse(values[0]);
    if (!address.ok()) return address.status();
    if (address->is_unix()) return IsNot(values[0], "HOST:PORT");
    target = *std::move(address);
    return absl::OkStatus();
  };
  return {name, Kind::kText, "ADDRESS", help, target.ToString(), read};
}

}  // namespace

std::vector<Setting> ListSettings(ServerOptions& options) {
  SchedulerOptions& limits = options.scheduler;
  AccessOptions& access = options.access;
  ShmOptions& shm = options.shm;
  const absl::Duration second = absl::Seconds(1);
  return {
      Addresses("listen", "HOST:PORT or unix:PATH for gRPC; may repeat; port 0 picks one",
                options.listen),
      HostAndPort("metrics-listen", "HOST:PORT for /metrics, /healthz and /readyz",
                  options.metrics_listen),
      Path("tls-cert", "The server's certificate and any intermediates, in PEM", access.tls_cert),
      Path("tls-key", "The certificate's private key, in PEM", access.tls_key),
      Path("tls-client-ca", "Calls need a client certificate from one of these authorities",
           access.tls_client_ca),
      Path("token-file", "Calls need one of these bearer tokens, one a line", access.token_file),
      Switch("allow-unauthenticated", "Let other machines call without a token or certificate",
             options.allow_unauthenticated),
      Path("patterns-dir", "A folder of NAME.json pattern sets, which calls select by name",
           options.patterns_dir),
      Path("shm-socket", "A Unix socket at which clients on this machine attach shared memory",
           shm.socket),
      Choice("shm-access", "Who may connect to that socket: this user, its group too, or anybody",
             {"user", "group", "all"}, shm.access),
      Choice("log-format", "How the lines on standard error are written", {"text", "json"},
             options.log_format),
      Time("drain-seconds", "The longest time from SIGTERM to the exit", {1, 3600}, second,
           options.drain_time),
      Time("drain-delay-seconds", "The part of that time in which new calls are still accepted",
           {0, 3599}, second, options.drain_delay),
      Time(
          "max-connection-age-seconds",
          "Ask clients to reconnect after this long, so that they find new replicas; 0 means never",
          {0, 604'800}, second, options.max_connection_age),

      Choice("backend", "auto uses a GPU where it is faster; cuda insists on it",
             {"auto", "cuda", "cpu"}, options.backend),
      Devices("devices", "The GPUs to use, such as 0,2; by default all visible",
              options.cuda.devices),
      Number("cuda-streams", "Batches that each GPU runs at once", {1, 64}, options.cuda.streams),
      Number("cpu-threads", "Batches that the CPU runs at once; 0 means one a core", {0, 1024},
             options.cpu.threads),
      Size("max-device-bytes", "Memory to use on each GPU; 0 means half of what is free", {0, kTiB},
           {&options.cuda.max_device_bytes}),
      Time("gpu-hang-seconds",
           "How long a CUDA stream may make no progress before its GPU is given up", {1, 86'400},
           second, options.cuda.watchdog),
      Size("max-batch-bytes",
           absl::StrCat("Input in one batch; by default ", FormatByteSize(options.cuda.batch_bytes),
                        " on the GPU and ", FormatByteSize(options.cpu.batch_bytes), " on the CPU"),
           {kKiB, 256 * kMiB}, {&options.cuda.batch_bytes, &options.cpu.batch_bytes}),
      Time("max-batch-delay-us", "How long a batch that is not full waits for more requests",
           {0, 10'000'000}, absl::Microseconds(1), limits.max_batch_delay),

      Size("max-request-bytes", "The largest request message", {1, kMaxBufferBytes},
           {&options.max_request_bytes}),
      Size("max-row-bytes", "The largest input row", {kFactorPairBytes, kMaxBufferBytes},
           {&limits.max_row_bytes}),
      Size("max-response-bytes", "The largest result, final or between steps", {1, kMaxBufferBytes},
           {&limits.max_response_bytes}),
      Size("max-queue-bytes", "All requests that wait or run", {Scheduler::kMinRequestBytes, kTiB},
           {&limits.max_queue_bytes}),
      Size("max-unsent-bytes", "All results that clients have yet to read", {1, kTiB},
           {&limits.max_unsent_bytes}),
      Size("max-receive-bytes", "All messages that are still arriving", {32 * kMiB, kTiB},
           {&options.callers.max_receive_bytes}),
      Time("upload-seconds", "How long the request of a unary call may take to arrive", {1, 86'400},
           second, options.callers.upload_time),
      Number("max-connections", "Connections that are open", {1, 1'000'000},
             options.callers.max_connections),
      Number("max-calls", "Unary calls that are open", {1, 1'000'000}, options.callers.max_calls),
      Number("max-streams", "Streams that are open", {1, 1'000'000}, options.callers.max_streams),
      LargeNumber("max-distance-cells",
                  "The work of one EditDistance or Nearest call: its pairs' lengths, multiplied",
                  {1, DistanceLimits::kMostCells}, options.distance.max_cells),
      LargeNumber("max-row-distance-cells", "The part of that work that belongs to one row",
                  {1, DistanceLimits::kMostCells}, options.distance.max_row_cells),
      Size("pattern-cache-bytes", "Compiled pattern sets kept for reuse", {0, kTiB},
           {&options.patterns.max_idle_bytes}),
      Size("max-pattern-bytes", "Compiled pattern sets, kept or in use", {1, kTiB},
           {&options.patterns.max_bytes}),
      Size("max-shared-request-bytes", "The largest input in shared memory", {1, kMaxBufferBytes},
           {&shm.max_request_bytes}),
      Size("max-shm-bytes", "All regions of shared memory", {1, kTiB}, {&shm.max_bytes}),
      Size("max-client-shm-bytes", "One client's regions; 0 means half of --max-shm-bytes",
           {0, kTiB}, {&shm.max_client_bytes}),
      Number("max-shm-regions", "The number of regions; one client may have half", {1, 16'384},
             shm.max_regions),
      Size("max-bit-buffer-bytes", "The largest buffer of EditBits", {1, 64 * kMiB},
           {&options.bits.max_buffer_bytes}),
      Size("max-bit-memory-bytes", "All such buffers", {64 * kKiB, kTiB},
           {&options.bits.max_memory_bytes}),
      Size("max-bit-work-bytes", "What the ops of one EditBits message may touch",
           {16 * kKiB, 16 * kMaxBufferBytes}, {&options.bits.max_work_bytes}),
      Time("bit-idle-seconds", "How long an EditBits stream may be idle before it is ended",
           {1, 604'800}, second, options.bits.idle_time),
  };
}

}  // namespace warpstring
