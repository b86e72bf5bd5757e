#include "client/cli/remote.h"

#include <algorithm>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/steps.h"
#include "client/cli/stream.h"

namespace warpstring::cli {
namespace {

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
  const absl::StatusOr<ClientOptions> options = ConnectionOptions(arguments);
  if (!options.ok()) return options.status();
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
  const size_t max_request_bytes = LimitOr(*info, "max-request-bytes", 2 * chunk_bytes);
  options.limits.chunk_bytes = std::min(chunk_bytes, (max_request_bytes + 1) / 2);
  options.limits.max_row_bytes = LimitOr(*info, "max-row-bytes", options.limits.max_row_bytes);
  const absl::StatusOr<int> unreadable_files = StreamFiles(paths, options, command, output);
  if (!unreadable_files.ok()) return unreadable_files.status();
  return *unreadable_files == 0 ? kExitOk : kExitError;
}

}  // namespace warpstring::cli
