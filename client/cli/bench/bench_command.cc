#include <algorithm>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/cli/bench/load.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/input_options.h"
#include "client/lib/access.h"
#include "client/lib/targets.h"

namespace warpstring::cli {
namespace bench {
namespace {

// The server, ready for the load.
struct Prepared {
  Target target;
  Operation operation;
  std::string shm_socket;
};

// The library's channels, each with a connection of its own, but without the library's retries.
absl::StatusOr<std::vector<Connection>> Connect(ClientOptions options, size_t count) {
  options.connections = static_cast<int>(count);
  const absl::StatusOr<std::unique_ptr<client::Access>> access = client::Access::Create(options);
  if (!access.ok()) return access.status();
  const auto snapshot = (*access)->Current();
  std::vector<Connection> connections;
  while (connections.size() < count) {
    const auto choice = snapshot->pool->Choose({.deadline = absl::Now() + options.timeout});
    if (!choice.connected) {
      return absl::UnavailableError(absl::StrCat("connection ", connections.size() + 1, " to ",
                                                 options.address, " could not be opened"));
    }
    connections.push_back({*choice.routes.front(), snapshot->token});
  }
  return connections;
}

absl::StatusOr<std::string> SocketOf(const v1::GetServerInfoResponse& info,
                                     const ClientOptions& options, const Plan& plan) {
  if (plan.transport != Transport::kShm) return std::string();
  const std::string& told = options.shared_memory.socket;
  std::string socket = told.empty() ? info.shm_socket() : told;
  if (!socket.empty()) return socket;
  return absl::FailedPreconditionError(
      "--transport shm needs a server that was started with --shm-socket");
}

absl::StatusOr<Prepared> Prepare(const Arguments& arguments, const Operation& operation,
                                 const Plan& plan) {
  absl::StatusOr<ClientOptions> options = ConnectionOptions(arguments);
  if (!options.ok()) return options.status();
  const absl::StatusOr<std::vector<std::string>> addresses = client::ParseTargets(options->address);
  if (!addresses.ok()) return addresses.status();
  if (addresses->size() > 1 && plan.transport == Transport::kShm) {
    return absl::InvalidArgumentError("--transport shm needs a single --server");
  }

  Prepared prepared;
  prepared.target.timeout = absl::ToChronoNanoseconds(options->timeout);
  prepared.target.connections.resize(plan.connections);
  const size_t servers = std::min(addresses->size(), plan.connections);
  for (size_t server = 0; server < servers; ++server) {
    options->address = (*addresses)[server];
    options->connections = 1;
    const absl::StatusOr<Client> client = Client::Create(*options);
    if (!client.ok()) return client.status();
    // The library explains a wrong address, certificate or token.
    const absl::StatusOr<v1::GetServerInfoResponse> info = client->GetServerInfo();
    if (!info.ok()) return info.status();
    absl::StatusOr<std::string> socket = SocketOf(*info, *options, plan);
    if (!socket.ok()) return socket.status();
    prepared.shm_socket = *std::move(socket);
    absl::StatusOr<Operation> by_id = SendPatterns(operation, *client);
    if (!by_id.ok()) return by_id.status();
    prepared.operation = *std::move(by_id);

    const auto connections = Connect(*options, (plan.connections - server + servers - 1) / servers);
    if (!connections.ok()) return connections.status();
    for (size_t i = 0; i < connections->size(); ++i) {
      prepared.target.connections[i * servers + server] = (*connections)[i];
    }
  }
  return prepared;
}

absl::StatusOr<Report> Measure(const Arguments& arguments) {
  if (arguments.files.size() != 1) return absl::InvalidArgumentError("bench takes one file");
  const absl::StatusOr<Plan> plan = MakePlan(*arguments.bench, std::thread::hardware_concurrency());
  if (!plan.ok()) return plan.status();
  if (plan->transport == Transport::kShm && arguments.no_shm) {
    return absl::InvalidArgumentError("--transport shm cannot go with --no-shm");
  }
  const absl::StatusOr<Operation> operation = MakeOperation(arguments);
  if (!operation.ok()) return operation.status();
  const absl::StatusOr<InputOptions> input = MakeInputOptions(arguments);
  if (!input.ok()) return input.status();
  const absl::StatusOr<Corpus> corpus =
      Corpus::Read(arguments.files.front(), plan->request_bytes, plan->row_bytes, *input);
  if (!corpus.ok()) return corpus.status();
  const absl::StatusOr<Prepared> server = Prepare(arguments, *operation, *plan);
  if (!server.ok()) return server.status();
  const absl::StatusOr<Trial> trial =
      RunTrial(server->target, server->operation, *corpus, *plan, server->shm_socket);
  if (!trial.ok()) return trial.status();
  return Report{.plan = *plan,
                .results = RunLoad(server->target, *corpus, *trial, *plan),
                .digest = trial->digest.ToString(*operation),
                .file_bytes = corpus->text.size(),
                .used_bytes = corpus->pieces.back().end(),
                .distinct_requests = corpus->pieces.size()};
}

}  // namespace
}  // namespace bench

absl::StatusOr<int> RunBench(const Arguments& arguments, Output& output) {
  const absl::StatusOr<bench::Report> report = bench::Measure(arguments);
  if (!report.ok()) return report.status();
  output.Write(arguments.json ? report->ToJson() : report->ToTable());
  for (const auto& [code, errors] : report->results.errors) {
    output.ReportError(
        absl::UnknownError(absl::StrCat(errors.count, " ", code, ", such as: ", errors.example)));
  }
  return report->results.errors.empty() ? kExitOk : kExitError;
}

}  // namespace warpstring::cli
