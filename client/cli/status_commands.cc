#include <cstdint>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/remote.h"

namespace warpstring::cli {
namespace {

// As the server's --backend spells it.
std::string BackendName(v1::Backend backend) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Backend_Name(backend), "BACKEND_"));
}

std::map<std::string, int64_t> SortedLimits(const v1::GetServerInfoResponse& info) {
  return {info.limits().begin(), info.limits().end()};
}

std::string InfoAsText(const v1::GetServerInfoResponse& info,
                       const absl::StatusOr<std::string>& shm_socket) {
  std::string out =
      absl::StrCat("version: ", info.version(), "\nbackend: ", BackendName(info.backend()),
                   info.degraded() ? "\ndegraded: a GPU has failed; restart the server" : "",
                   "\nunicode: ", info.unicode_version(), "\n");
  // The path, which an error may quote too, can come from the server.
  const std::string transport =
      shm_socket.ok()
          ? "shared memory (" + *shm_socket + ")"
          : absl::StrCat("gRPC (no shared memory: ", shm_socket.status().message(), ")");
  out += "transport: ";
  for (const char byte : transport) out += absl::ascii_iscntrl(byte) ? '?' : byte;
  out += '\n';
  for (const v1::Device& device : info.devices()) {
    absl::StrAppend(&out, "device ", device.index(), ": ", device.name(), ", ",
                    device.memory_bytes() >> 20, " MiB, ", device.streams(), " streams, ",
                    device.healthy() ? "healthy" : "failed", "\n");
  }
  for (const auto& [name, value] : SortedLimits(info)) {
    absl::StrAppend(&out, name, ": ", value, "\n");
  }
  for (const v1::NamedPatternSet& set : info.pattern_sets()) {
    absl::StrAppend(&out, "pattern set ", set.name(), ": ", set.pattern_count(),
                    set.pattern_count() == 1 ? " pattern" : " patterns", ", id ", set.set_id(),
                    "\n");
  }
  return out;
}

std::string InfoAsJson(const v1::GetServerInfoResponse& info,
                       const absl::StatusOr<std::string>& shm_socket) {
  std::string out;
  JsonLine json(out);
  json.Bytes("version", info.version()).Bytes("backend", BackendName(info.backend()));
  json.Bool("degraded", info.degraded()).Bytes("unicode_version", info.unicode_version());
  if (shm_socket.ok()) {
    json.Bytes("transport", "shm").Bytes("shm_socket", *shm_socket);
  } else {
    json.Bytes("transport", "grpc").Bytes("no_shm", std::string(shm_socket.status().message()));
  }
  json.BeginArray("devices");
  for (const v1::Device& device : info.devices()) {
    json.BeginObject("").Number("index", device.index()).Bytes("name", device.name());
    json.Number("memory_bytes", device.memory_bytes()).Number("streams", device.streams());
    json.Bool("healthy", device.healthy()).EndObject();
  }
  json.EndArray().BeginObject("limits");
  for (const auto& [name, value] : SortedLimits(info)) json.Number(name, value);
  json.EndObject().BeginArray("pattern_sets");
  for (const v1::NamedPatternSet& set : info.pattern_sets()) {
    json.BeginObject("").Bytes("name", set.name()).Bytes("set_id", set.set_id());
    json.Number("pattern_count", set.pattern_count()).EndObject();
  }
  json.EndArray().End();
  return out;
}

}  // namespace

absl::StatusOr<int> RunInfo(const Arguments& arguments, Output& output) {
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  const absl::StatusOr<v1::GetServerInfoResponse> info = remote->client().GetServerInfo();
  if (!info.ok()) return info.status();
  const absl::StatusOr<std::string> shm_socket = remote->client().FindSharedMemory();
  output.Write(arguments.json ? InfoAsJson(*info, shm_socket) : InfoAsText(*info, shm_socket));
  return kExitOk;
}

absl::StatusOr<int> RunHealth(const Arguments& arguments, Output& output) {
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  const absl::StatusOr<client::Health> health = remote->client().CheckHealth();
  if (!health.ok()) return health.status();
  const bool serving = *health == client::Health::kServing;
  const std::string status = serving ? "SERVING" : "NOT_SERVING";
  std::string json;
  JsonLine(json).Bytes("status", status).End();
  output.Write(arguments.json ? json : status + "\n");
  return serving ? kExitOk : kExitNo;
}

}  // namespace warpstring::cli
