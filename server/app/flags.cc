#include "server/app/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "kernels/core/error.h"
#include "server/app/byte_size.h"
#include "server/app/config_file.h"
#include "server/app/settings.h"

namespace warpstring {
namespace {

using Kind = Setting::Kind;
using Type = ConfigEntry::Type;
using Texts = std::vector<std::string>;

std::string VariableFor(const std::string& name) {
  return "WARPSTRING_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}}));
}

absl::Status From(const std::string& source, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::InvalidArgumentError(absl::StrCat(source, ": ", status.message()));
}

absl::Status CheckType(Kind kind, Type type) {
  const auto require = [](bool holds, const char* wanted) {
    return holds ? absl::OkStatus()
                 : absl::InvalidArgumentError(absl::StrCat("the value must be ", wanted));
  };
  const bool is_string = type == Type::kString;
  switch (kind) {
    case Kind::kNumber:
      return require(type == Type::kInteger, "a whole number");
    case Kind::kSize:
      return require(is_string || type == Type::kInteger, R"(a size such as 1024 or "64MiB")");
    case Kind::kSwitch:
      return require(type == Type::kBoolean, "true or false");
    case Kind::kList:
      return require(is_string || type == Type::kStringArray, "a string or an array of strings");
    case Kind::kNumberList:
      return require(type == Type::kInteger || type == Type::kIntegerArray,
                     "a whole number or an array of them");
    case Kind::kText:
    case Kind::kPath:
      break;
  }
  return require(is_string, "a string");
}

// CLI11 only collects the values, because it skips a variable that fails one of its validators.
class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", absl::StrCat("warpstring-server ", kServerVersion));
    app_.footer(
        "Sizes take units: 64MiB, 1GB. A flag overrides its variable, and both override the file.");
    app_.add_flag(
        "--check-health", check_health_,
        "Ask the running server at --metrics-listen if it is ready, and exit with 0 or 1");
    app_.add_option("--config", config_path_, "A TOML file, whose keys are the flags below")
        ->envname(VariableFor("config"))
        ->type_name("PATH");
    for (const Setting& setting : settings_) AddFlag(setting);
  }

  absl::StatusOr<CommandLine> Parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      return CommandLine{.reply = app_.help()};
    } catch (const CLI::CallForVersion& version) {
      return CommandLine{.reply = absl::StrCat(version.what(), "\n")};
    } catch (const CLI::ParseError& error) {
      // Some versions of CLI11 start some messages with the program's name.
      return absl::InvalidArgumentError(absl::StripPrefix(error.what(), app_.get_name() + ": "));
    }
    if (app_.count("--config") > 0) WS_RETURN_IF_ERROR(ApplyFile());
    WS_RETURN_IF_ERROR(ApplyFlags());
    // A container's health check shares the server's variables but not its flags, so what it sees
    // need not add up.
    if (!check_health_) WS_RETURN_IF_ERROR(CheckTogether());
    return CommandLine{.options = options_, .check_health = check_health_};
  }

 private:
  void AddFlag(const Setting& setting) {
    const std::string flag = "--" + setting.name;
    const auto keep = [this, &setting](const Texts& values) { flags_[setting.name] = values; };
    CLI::Option* option = nullptr;
    if (setting.kind == Kind::kSwitch) {
      option = app_.add_flag(flag, switches_[setting.name], setting.help);
    } else if (setting.kind == Kind::kList || setting.kind == Kind::kNumberList) {
      option = app_.add_option_function<Texts>(flag, keep, setting.help)->delimiter(',');
    } else {
      option = app_.add_option_function<std::string>(
          flag, [keep](const std::string& value) { keep({value}); }, setting.help);
    }
    option->envname(VariableFor(setting.name))
        ->type_name(setting.placeholder)
        ->default_str(setting.default_text);
  }

  absl::Status ApplyFile() {
    const absl::StatusOr<std::vector<ConfigEntry>> entries = ReadConfigFile(config_path_);
    if (!entries.ok()) return entries.status();
    for (const ConfigEntry& entry : *entries) {
      WS_RETURN_IF_ERROR(
          From(absl::StrCat(config_path_, ":", entry.line, ": ", entry.key), ApplyEntry(entry)));
    }
    return absl::OkStatus();
  }

  absl::Status ApplyEntry(const ConfigEntry& entry) {
    const std::string name = absl::AsciiStrToLower(absl::StrReplaceAll(entry.key, {{"_", "-"}}));
    const auto setting = std::ranges::find(settings_, name, &Setting::name);
    if (setting == settings_.end()) {
      return absl::InvalidArgumentError(
          "unknown key; the keys are the flags that --help lists after --config, in no table");
    }
    if (name != entry.key) return absl::InvalidArgumentError("unknown key; write " + name);
    WS_RETURN_IF_ERROR(CheckType(setting->kind, entry.type));
    given_.insert(name);
    if (setting->kind == Kind::kPath && !entry.values[0].empty()) {
      return setting->set({std::filesystem::path(config_path_).parent_path() / entry.values[0]});
    }
    return setting->set(entry.values);
  }

  absl::Status ApplyFlags() {
    for (const auto& [name, on] : switches_) {
      if (app_.count("--" + name) > 0) flags_[name] = {on ? "true" : "false"};
    }
    for (const Setting& setting : settings_) {
      const auto flag = flags_.find(setting.name);
      if (flag == flags_.end()) continue;
      given_.insert(setting.name);
      WS_RETURN_IF_ERROR(
          From(absl::StrCat("--", setting.name, " (or ", VariableFor(setting.name), ")"),
               setting.set(flag->second)));
    }
    return absl::OkStatus();
  }

  absl::Status CheckTogether() {
    SchedulerOptions& limits = options_.scheduler;
    WS_RETURN_IF_ERROR(FitWithin("max-request-bytes", options_.max_request_bytes, "max-queue-bytes",
                                 limits.max_queue_bytes));
    WS_RETURN_IF_ERROR(FitWithin("max-request-bytes", options_.max_request_bytes,
                                 "max-receive-bytes / 2", options_.callers.max_receive_bytes / 2));
    WS_RETURN_IF_ERROR(FitWithin("max-response-bytes", limits.max_response_bytes,
                                 "max-unsent-bytes", limits.max_unsent_bytes));
    WS_RETURN_IF_ERROR(FitWithin("pattern-cache-bytes", options_.patterns.max_idle_bytes,
                                 "max-pattern-bytes", options_.patterns.max_bytes));
    WS_RETURN_IF_ERROR(FitWithin("max-client-shm-bytes", options_.shm.max_client_bytes,
                                 "max-shm-bytes", options_.shm.max_bytes));
    WS_RETURN_IF_ERROR(FitWithin("max-bit-buffer-bytes", options_.bits.max_buffer_bytes,
                                 "max-bit-memory-bytes", options_.bits.max_memory_bytes));
    if (options_.drain_delay >= options_.drain_time) {
      return absl::InvalidArgumentError(
          absl::StrCat("--drain-delay-seconds (", absl::ToInt64Seconds(options_.drain_delay),
                       ") counts within --drain-seconds (",
                       absl::ToInt64Seconds(options_.drain_time), "), so it must be less"));
    }
    WS_RETURN_IF_ERROR(CheckTls());
    return CheckListen();
  }

  // A limit on one item gives way to the limit on all of them, unless it was asked for.
  absl::Status FitWithin(const std::string& name, int64_t& bytes, const std::string& total_name,
                         int64_t total_bytes) const {
    if (bytes > total_bytes && given_.contains(name)) {
      return absl::InvalidArgumentError(absl::StrCat("--", name, " (", FormatByteSize(bytes),
                                                     ") must not exceed --", total_name, " (",
                                                     FormatByteSize(total_bytes), ")"));
    }
    bytes = std::min(bytes, total_bytes);
    return absl::OkStatus();
  }

  absl::Status CheckTls() const {
    const AccessOptions& access = options_.access;
    if (access.tls_cert.empty() != access.tls_key.empty()) {
      return absl::InvalidArgumentError("--tls-cert and --tls-key must be given together");
    }
    if (access.needs_certificate() && !access.uses_tls()) {
      return absl::InvalidArgumentError("--tls-client-ca needs --tls-cert and --tls-key");
    }
    return absl::OkStatus();
  }

  absl::Status CheckListen() const {
    const bool may_be_public = options_.access.needs_token() ||
                               options_.access.needs_certificate() ||
                               options_.allow_unauthenticated;
    for (const Address& address : options_.listen) {
      if (!address.IsLocal() && !may_be_public) {
        return absl::InvalidArgumentError(
            absl::StrCat("--listen ", address.ToString(),
                         " is not a loopback address, so it needs --token-file or --tls-client-ca; "
                         "or add --allow-unauthenticated if the network is trusted"));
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
  const std::vector<Setting> settings_ = ListSettings(options_);
  bool check_health_ = false;
  std::string config_path_;
  std::map<std::string, Texts> flags_;  // From flags and variables, by the setting's name.
  std::map<std::string, bool> switches_;
  std::set<std::string> given_;  // The names that any source has set.
};

}  // namespace

absl::StatusOr<CommandLine> ParseCommandLine(int argc, const char* const* argv) {
  return Parser().Parse(argc, argv);
}

}  // namespace warpstring
