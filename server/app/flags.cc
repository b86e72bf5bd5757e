#include "server/app/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "kernels/arithmetic/multiply.h"
#include "kernels/core/error.h"
#include "server/app/byte_size.h"

namespace warpstring {
namespace {

constexpr int64_t kKiB = int64_t{1} << 10;
constexpr int64_t kMiB = int64_t{1} << 20;
constexpr int64_t kTiB = int64_t{1} << 40;

struct Range {
  int64_t least;
  int64_t most;
};

std::string VariableFor(const std::string& flag) {
  return "WARPSTRING_" + absl::AsciiStrToUpper(absl::StrReplaceAll(flag.substr(2), {{"-", "_"}}));
}

[[noreturn]] void Refuse(const std::string& flag, const std::string& problem) {
  throw CLI::ValidationError(absl::StrCat(flag, " (or ", VariableFor(flag), ")"), problem);
}

Address ReadAddress(const std::string& flag, const std::string& text) {
  absl::StatusOr<Address> address = Address::Parse(text);
  if (!address.ok()) Refuse(flag, std::string(address.status().message()));
  return *std::move(address);
}

// Values are checked in callbacks, because CLI11 skips a variable that fails one of its validators.
class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", absl::StrCat("warpstring-server ", kServerVersion));
    app_.footer("Sizes take units: 64MiB, 1GB. A flag overrides its variable.");
    AddAddresses();
    AddBackends();
    AddLimits();
  }

  absl::StatusOr<CommandLine> Parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      return CommandLine{.reply = app_.help()};
    } catch (const CLI::CallForVersion& version) {
      return CommandLine{.reply = absl::StrCat(version.what(), "\n")};
    } catch (const CLI::ParseError& error) {
      return absl::InvalidArgumentError(error.what());
    }
    SchedulerOptions& limits = options_.scheduler;
    WS_RETURN_IF_ERROR(FitWithin("--max-request-bytes", options_.max_request_bytes,
                                 "--max-queue-bytes", limits.max_queue_bytes));
    WS_RETURN_IF_ERROR(FitWithin("--max-response-bytes", limits.max_response_bytes,
                                 "--max-unsent-bytes", limits.max_unsent_bytes));
    WS_RETURN_IF_ERROR(CheckListen());
    return CommandLine{.options = options_};
  }

 private:
  void AddAddresses() {
    const auto set_listen = [this](const std::vector<std::string>& texts) {
      options_.listen.clear();
      for (const auto& text : texts) options_.listen.push_back(ReadAddress("--listen", text));
    };
    app_.add_option_function<std::vector<std::string>>(
            "--listen", set_listen, "HOST:PORT or unix:PATH for gRPC; may repeat; port 0 picks one")
        ->envname(VariableFor("--listen"))
        ->delimiter(',')
        ->type_name("ADDRESS")
        ->default_str(options_.listen[0].ToString());
    Add("--metrics-listen", "ADDRESS", "HOST:PORT for /metrics, /healthz and /readyz",
        [this](const std::string& text) {
          options_.metrics_listen = ReadAddress("--metrics-listen", text);
          if (options_.metrics_listen.is_unix()) Refuse("--metrics-listen", "must be HOST:PORT");
        })
        ->default_str(options_.metrics_listen.ToString());
    app_.add_flag("--allow-unauthenticated", allow_unauthenticated_,
                  "Allow a --listen address that other machines can reach")
        ->envname(VariableFor("--allow-unauthenticated"));
    AddNumber("--drain-seconds", "The longest time from SIGTERM to the exit", {1, 3600},
              [this](int value) { options_.drain_time = absl::Seconds(value); })
        ->default_str(absl::StrCat(absl::ToInt64Seconds(options_.drain_time)));
  }

  void AddBackends() {
    Add("--backend", "auto|cuda|cpu", "auto takes a GPU if there is one; cuda insists on it",
        [this](const std::string& text) {
          if (text == "cuda") {
            options_.backend = BackendChoice::kCuda;
          } else if (text == "cpu") {
            options_.backend = BackendChoice::kCpu;
          } else if (text != "auto") {
            Refuse("--backend", absl::StrCat("'", text, "' is not auto, cuda or cpu"));
          }
        })
        ->default_str("auto");
    AddNumber("--cuda-streams", "Batches that the GPU runs at once", {1, 64}, [this](int value) {
      options_.cuda.streams = value;
    })->default_str(absl::StrCat(options_.cuda.streams));
    AddNumber("--cpu-threads", "Batches that the CPU runs at once; 0 means one a core", {0, 1024},
              [this](int value) { options_.cpu.threads = value; })
        ->default_str(absl::StrCat(options_.cpu.threads));
    AddSize("--max-device-bytes", "GPU memory to use; 0 means half of what is free", {0, kTiB},
            options_.cuda.max_device_bytes);
    AddSize(
        "--max-batch-bytes",
        absl::StrCat("Input in one batch; by default ", FormatByteSize(options_.cuda.batch_bytes),
                     " on the GPU and ", FormatByteSize(options_.cpu.batch_bytes), " on the CPU"),
        {kKiB, 256 * kMiB},
        [this](int64_t bytes) { options_.cpu.batch_bytes = options_.cuda.batch_bytes = bytes; });
    absl::Duration& delay = options_.scheduler.max_batch_delay;
    AddNumber("--max-batch-delay-us", "How long a batch that is not full waits for more requests",
              {0, 10'000'000}, [&delay](int value) { delay = absl::Microseconds(value); })
        ->default_str(absl::StrCat(absl::ToInt64Microseconds(delay)));
  }

  void AddLimits() {
    SchedulerOptions& limits = options_.scheduler;
    AddSize("--max-request-bytes", "The largest request message", {1, kMaxBufferBytes},
            options_.max_request_bytes);
    AddSize("--max-row-bytes", "The largest input row", {kFactorPairBytes, kMaxBufferBytes},
            limits.max_row_bytes);
    AddSize("--max-response-bytes", "The largest result, final or between steps",
            {1, kMaxBufferBytes}, limits.max_response_bytes);
    AddSize("--max-queue-bytes", "All requests that wait or run",
            {Scheduler::kMinRequestBytes, kTiB}, limits.max_queue_bytes);
    AddSize("--max-unsent-bytes", "All results that clients have yet to read", {1, kTiB},
            limits.max_unsent_bytes);
    AddSize("--pattern-cache-bytes", "Compiled pattern sets kept for reuse", {0, kTiB},
            options_.patterns.max_bytes);
  }

  CLI::Option* Add(const std::string& flag, const std::string& type, const std::string& help,
                   const std::function<void(const std::string&)>& read) {
    return app_.add_option_function<std::string>(flag, read, help)
        ->envname(VariableFor(flag))
        ->type_name(type);
  }

  CLI::Option* AddNumber(const std::string& flag, const std::string& help, Range range,
                         const std::function<void(int)>& set) {
    return Add(flag, "NUMBER", help, [flag, range, set](const std::string& text) {
      int value = 0;
      if (!absl::SimpleAtoi(text, &value) || value < range.least || value > range.most) {
        Refuse(flag, absl::StrCat("'", text, "' is not a whole number from ", range.least, " to ",
                                  range.most));
      }
      set(value);
    });
  }

  CLI::Option* AddSize(const std::string& flag, const std::string& help, Range range,
                       const std::function<void(int64_t)>& set) {
    return Add(flag, "SIZE", help, [flag, range, set](const std::string& text) {
      const std::optional<int64_t> bytes = ParseByteSize(text);
      if (!bytes || *bytes < range.least || *bytes > range.most) {
        Refuse(flag, absl::StrCat("'", text, "' is not a size from ", FormatByteSize(range.least),
                                  " to ", FormatByteSize(range.most)));
      }
      set(*bytes);
    });
  }

  void AddSize(const std::string& flag, const std::string& help, Range range, int64_t& target) {
    AddSize(flag, help, range, [&target](int64_t bytes) {
      target = bytes;
    })->default_str(FormatByteSize(target));
  }

  // A limit on one item gives way to the limit on all of them, unless it was asked for.
  absl::Status FitWithin(const std::string& flag, int64_t& bytes, const std::string& total_flag,
                         int64_t total_bytes) const {
    if (bytes > total_bytes && app_.count(flag) > 0) {
      return absl::InvalidArgumentError(absl::StrCat(flag, " (", FormatByteSize(bytes),
                                                     ") must not exceed ", total_flag, " (",
                                                     FormatByteSize(total_bytes), ")"));
    }
    bytes = std::min(bytes, total_bytes);
    return absl::OkStatus();
  }

  absl::Status CheckListen() const {
    if (options_.listen.empty()) return absl::InvalidArgumentError("--listen needs an address");
    for (const Address& address : options_.listen) {
      if (!address.IsLocal() && !allow_unauthenticated_) {
        return absl::InvalidArgumentError(
            absl::StrCat("--listen ", address.ToString(),
                         " is not a loopback address, and the server does not authenticate its "
                         "clients; add --allow-unauthenticated if the network is trusted"));
      }
      const bool is_fixed = address.is_unix() || address.port != 0;
      if (is_fixed && (address == options_.metrics_listen ||
                       std::ranges::count(options_.listen, address) > 1)) {
        return absl::InvalidArgumentError(absl::StrCat(
            address.ToString(), " is given twice among --listen and --metrics-listen"));
      }
    }
    return absl::OkStatus();
  }

  CLI::App app_{"Transforms, searches and hashes strings over gRPC, on a GPU or the CPU.",
                "warpstring-server"};
  ServerOptions options_;
  bool allow_unauthenticated_ = false;
};

}  // namespace

absl::StatusOr<CommandLine> ParseCommandLine(int argc, const char* const* argv) {
  return Parser().Parse(argc, argv);
}

}  // namespace warpstring
