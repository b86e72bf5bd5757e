#include "client/cli/remote.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/input_options.h"
#include "client/cli/send.h"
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

absl::Status ChangedRows::Take(absl::StatusOr<v1::TransformResponse> response, int64_t count) {
  if (!response.ok()) return response.status();
  response_ = *std::move(response);
  absl::StatusOr<std::vector<std::string_view>> rows = client::ViewRows(response_.output());
  if (!rows.ok() || std::ssize(*rows) != count) return MismatchedReply();
  rows_ = *std::move(rows);
  return absl::OkStatus();
}

Remote::Remote(Client client, std::vector<v1::Step> steps, InputOptions input)
    : client_(std::move(client)), steps_(std::move(steps)), input_(std::move(input)) {}

absl::StatusOr<Remote> Remote::Create(const Arguments& arguments) {
  std::vector<v1::Step> steps;
  for (const std::string& text : arguments.steps) {
    absl::StatusOr<v1::Step> step = ParseStep(text);
    if (!step.ok()) return step.status();
    steps.push_back(*std::move(step));
  }
  absl::StatusOr<InputOptions> input = MakeInputOptions(arguments);
  if (!input.ok()) return input.status();
  absl::StatusOr<ClientOptions> options = ConnectionOptions(arguments);
  if (!options.ok()) return options.status();
  options->split.calls_in_flight = 1;  // Chunks overlap already.
  absl::StatusOr<Client> client = Client::Create(*options);
  if (!client.ok()) return client.status();
  return Remote(*std::move(client), std::move(steps), *std::move(input));
}

bool Remote::StepsKeepLayout() const {
  return std::ranges::all_of(steps_, [](const v1::Step& step) {
    return step.upper().ascii_only() || step.lower().ascii_only();
  });
}

absl::Status Remote::ApplySteps(const Chunk& chunk, const std::stop_token& stop,
                                ChangedRows& changed) const {
  return changed.Take(
      Send(client_, &Client::Transform, WithSteps(v1::TransformRequest()), chunk, {.stop = stop}),
      chunk.row_count);
}

absl::StatusOr<int> Remote::Stream(const Arguments& arguments, RowCommand& command, Output& output,
                                   size_t chunk_bytes) const {
  const absl::StatusOr<v1::GetServerInfoResponse> info = client_.GetServerInfo();
  if (!info.ok()) return info.status();
  ChunkResult nothing;
  if (absl::Status status = command.Process({}, {}, nothing); !status.ok()) return status;

  for (const std::string& file : arguments.files) {
    const std::string warning = LinesWarning(arguments, input_, file);
    if (warning.empty()) continue;
    output.Warn(warning);
    break;
  }

  StreamOptions options = {.input = input_};
  // Reading and formatting take a core for each call, where there are that many.
  options.calls_in_flight = std::clamp(static_cast<int>(std::thread::hardware_concurrency()),
                                       options.calls_in_flight, kMostCallsInFlight);
  options.limits.chunk_bytes = chunk_bytes;
  options.limits.max_row_bytes = LimitOr(*info, "max-row-bytes", options.limits.max_row_bytes);
  const absl::StatusOr<int> unreadable_files =
      StreamFiles(arguments.files, options, command, output);
  if (!unreadable_files.ok()) return unreadable_files.status();
  return *unreadable_files == 0 ? kExitOk : kExitError;
}

}  // namespace warpstring::cli
