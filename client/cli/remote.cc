#include "client/cli/remote.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/steps.h"
#include "client/cli/stream.h"

namespace warpstring::cli {
namespace {

// As many as the library has slots of shared memory.
constexpr int kMostCallsInFlight = 16;

size_t LimitOr(const v1::GetServerInfoResponse& info, const std::string& name, size_t fallback) {
  const auto limit = info.limits().find(name);
  return limit != info.limits().end() && limit->second > 0 ? limit->second : fallback;
}

}  // namespace

Remote::Remote(Client client, std::vector<v1::Step> steps)
    : client_(std::move(client)), steps_(std::move(steps)) {}

absl::StatusOr<Remote> Remote::Create(const Arguments& arguments) {
  std::vector<v1::Step> steps;
  for (const std::string& text : arguments.steps) {
    absl::StatusOr<v1::Step> step = ParseStep(text);
    if (!step.ok()) return step.status();
    steps.push_back(*std::move(step));
  }
  absl::StatusOr<ClientOptions> options = ConnectionOptions(arguments);
  if (!options.ok()) return options.status();
  options->split.calls_in_flight = 1;  // Chunks overlap already.
  absl::StatusOr<Client> client = Client::Create(*options);
  if (!client.ok()) return client.status();
  return Remote(*std::move(client), std::move(steps));
}

absl::StatusOr<int> Remote::Stream(const std::vector<std::string>& paths, RowCommand& command,
                                   Output& output, size_t chunk_bytes) const {
  const absl::StatusOr<v1::GetServerInfoResponse> info = client_.GetServerInfo();
  if (!info.ok()) return info.status();
  ChunkResult nothing;
  if (absl::Status status = command.Process({}, {}, nothing); !status.ok()) return status;

  StreamOptions options;
  // Reading and formatting take a core for each call, where there are that many.
  options.calls_in_flight = std::clamp(static_cast<int>(std::thread::hardware_concurrency()),
                                       options.calls_in_flight, kMostCallsInFlight);
  options.limits.chunk_bytes = chunk_bytes;
  options.limits.max_row_bytes = LimitOr(*info, "max-row-bytes", options.limits.max_row_bytes);
  const absl::StatusOr<int> unreadable_files = StreamFiles(paths, options, command, output);
  if (!unreadable_files.ok()) return unreadable_files.status();
  return *unreadable_files == 0 ? kExitOk : kExitError;
}

}  // namespace warpstring::cli
