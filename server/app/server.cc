#include "server/app/server.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/log/log.h"

namespace warpstring {
namespace {

// After the last reply, how long clients get to close their connections. One that watches our
// health never does.
constexpr std::chrono::seconds kCloseTime{1};

// Enough for the large requests that are in flight when gRPC is at its limit.
constexpr int64_t kRowBufferBytes = int64_t{128} << 20;

std::map<std::string, int64_t> LimitsByFlag(const ServerOptions& options,
                                            const Backends& backends) {
  const SchedulerOptions& scheduler = options.scheduler;
  const Backend& preferred = backends.gpus.empty() ? *backends.cpu : *backends.gpus.front();
  std::map<std::string, int64_t> limits = {
      {"max-request-bytes", options.max_request_bytes},
      {"max-row-bytes", scheduler.max_row_bytes},
      {"max-response-bytes", scheduler.max_response_bytes},
      {"max-queue-bytes", scheduler.max_queue_bytes},
      {"max-unsent-bytes", scheduler.max_unsent_bytes},
      {"max-receive-bytes", options.callers.max_receive_bytes},
      {"max-connections", options.callers.max_connections},
      {"max-calls", options.callers.max_calls},
      {"max-streams", options.callers.max_streams},
      {"upload-seconds", absl::ToInt64Seconds(options.callers.upload_time)},
      {"max-batch-bytes", preferred.batch_bytes()},
      {"max-batch-delay-us", absl::ToInt64Microseconds(scheduler.max_batch_delay)},
      {"pattern-cache-bytes", options.patterns.max_idle_bytes},
      {"max-pattern-bytes", options.patterns.max_bytes},
      {"max-distance-cells", options.distance.max_cells},
      {"max-row-distance-cells", options.distance.max_row_cells},
      {"max-shared-request-bytes", options.shm.max_request_bytes},
      {"max-shm-bytes", options.shm.max_bytes},
      {"max-client-shm-bytes", options.shm.client_bytes()},
      {"max-shm-regions", options.shm.max_regions},
      {"max-bit-buffer-bytes", options.bits.max_buffer_bytes},
      {"max-bit-memory-bytes", options.bits.max_memory_bytes},
      {"max-bit-work-bytes", options.bits.max_work_bytes},
      {"bit-idle-seconds", absl::ToInt64Seconds(options.bits.idle_time)}};
  if (const auto device = preferred.device()) limits["max-device-bytes"] = device->max_bytes;
  return limits;
}

SchedulerOptions SchedulerOptionsOf(const ServerOptions& options) {
  SchedulerOptions scheduler = options.scheduler;
  scheduler.route_by_cost = options.backend == BackendChoice::kAuto;
  return scheduler;
}

// Clients learn the path from GetServerInfo, and have working directories of their own.
ShmOptions WithAbsolutePath(ShmOptions shm) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(shm.socket, error);
  if (!shm.socket.empty() && !error) shm.socket = path.string();
  return shm;
}

void WarnOfWeakAccess(const ServerOptions& options) {
  const AccessOptions& access = options.access;
  if (std::ranges::all_of(options.listen, &Address::IsLocal)) return;
  if (!access.needs_token() && !access.needs_certificate()) {
    LogWarning("anyone who can reach --listen can use this server");
  } else if (!access.uses_tls()) {
    LogWarning("without --tls-cert, tokens and rows cross the network unencrypted");
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options,
                                                      Backends backends,
                                                      std::function<void()> on_failure) {
  auto limits = LimitsByFlag(options, backends);
  std::unique_ptr<Server> server(
      new Server(options, std::move(backends), std::move(on_failure), std::move(limits)));
  WS_RETURN_IF_ERROR(server->Listen(options));
  return server;
}

Server::Server(const ServerOptions& options, Backends backends, std::function<void()> on_failure,
               std::map<std::string, int64_t> limits)
    : needs_gpu_(options.backend == BackendChoice::kCuda),
      drain_delay_(options.drain_delay),
      on_failure_(std::move(on_failure)),
      metrics_(kServerVersion),
      scheduler_(SchedulerOptionsOf(options), std::move(backends.cpu), std::move(backends.gpus),
                 *this),
      row_buffers_(std::min(options.scheduler.max_queue_bytes, kRowBufferBytes),
                   [this](absl::Span<char> bytes) { return scheduler_.Pin(bytes); }),
      regions_(WithAbsolutePath(options.shm),
               [this](absl::Span<char> bytes) { return scheduler_.Pin(bytes); }),
      patterns_(options.patterns, metrics_),
      bits_(options.bits),
      callers_(options.callers, options.max_request_bytes, scheduler_.clock()),
      service_{.scheduler = scheduler_,
               .patterns = patterns_,
               .regions = regions_,
               .row_buffers = row_buffers_,
               .gate = gate_,
               .bits = bits_,
               .max_request_bytes = options.max_request_bytes,
               .version = kServerVersion,
               .limits = std::move(limits)} {
  if (backends.spare != nullptr) scheduler_.AddSpareLane(std::move(backends.spare));
}

absl::Status Server::Listen(const ServerOptions& options) {
  auto credentials = Credentials::Load(options.access);
  if (!credentials.ok()) return credentials.status();
  credentials_ = *std::move(credentials);
  WarnOfWeakAccess(options);

  const auto render = [this] {
    const ShmUsage shm = regions_.usage();
    return metrics_.Render({.scheduler = scheduler_.stats(),
                            .pattern_cache_bytes = patterns_.bytes(),
                            .shm_regions = shm.regions,
                            .shm_bytes = shm.bytes,
                            .bit_buffers = bits_.buffers,
                            .bit_memory_bytes = bits_.memory.used(),
                            .open_calls = callers_.open(CallKind::kUnary),
                            .open_streams = callers_.open(CallKind::kStream),
                            .open_connections = callers_.connections()->count(),
                            .receive_bytes = callers_.connections()->memory().used(),
                            .clients = callers_.clients()});
  };
  auto http =
      HttpServer::Start(options.metrics_listen, {.metrics = render,
                                                 .health = [this] { return Health(); },
                                                 .readiness = [this] { return Readiness(); }});
  if (!http.ok()) {
    return absl::UnavailableError(absl::StrCat("--metrics-listen: ", http.status().message()));
  }
  http_ = *std::move(http);
  // With /healthz up, since compiling can take a while.
  if (!options.patterns_dir.empty()) WS_RETURN_IF_ERROR(FollowPatterns(options.patterns_dir));
  if (!options.shm.socket.empty()) WS_RETURN_IF_ERROR(ServeSharedMemory());
  auto grpc = GrpcServer::Start(
      {.addresses = options.listen, .max_connection_age = options.max_connection_age},
      *credentials_, callers_, service_, metrics_);
  if (!grpc.ok()) {
    return absl::UnavailableError(absl::StrCat("--listen: ", grpc.status().message()));
  }
  grpc_ = *std::move(grpc);

  // Scripts read these lines, and docs/server.md promises their form.
  for (const Address& address : addresses()) LogInfo("serving gRPC on " + address.ToString());
  LogInfo("serving metrics on " + metrics_address().ToString());
  if (shm_socket_ != nullptr) LogInfo("serving shared memory on " + regions_.options().socket);
  ready_ = true;
  LogInfo("ready");
  return absl::OkStatus();
}

absl::Status Server::FollowPatterns(const std::string& path) {
  WS_RETURN_IF_ERROR(pattern_directory_.emplace(path, patterns_).Load());
  pattern_poller_.emplace([this] { pattern_directory_->Poll(); });
  return absl::OkStatus();
}

absl::Status Server::ServeSharedMemory() {
  auto socket = ShmSocket::Start(regions_);
  if (!socket.ok()) {
    return absl::UnavailableError(absl::StrCat("--shm-socket: ", socket.status().message()));
  }
  shm_socket_ = *std::move(socket);
  return absl::OkStatus();
}

void Server::Stop(std::chrono::steady_clock::time_point deadline) {
  ready_ = false;
  grpc_->FailHealthChecks();
  if (drain_delay_ > absl::ZeroDuration()) {
    LogInfo(absl::StrCat("stopping; calls are accepted for another ",
                         absl::ToInt64Seconds(drain_delay_), " s"));
    std::this_thread::sleep_until(std::min(
        deadline, std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(drain_delay_)));
  }
  grpc_->DrainStreams();
  if (shm_socket_ != nullptr) shm_socket_->StopListening();
  gate_.Close();
  scheduler_.Drain();
  LogInfo("draining");
  if (const int left = gate_.WaitUntilEmpty(deadline); left > 0) {
    LogWarning(absl::StrCat("--drain-seconds is running out; calls to cancel: ", left));
  }
  grpc_->Shutdown(std::min(deadline, std::chrono::steady_clock::now() + kCloseTime));
}

absl::Status Server::Health() const {
  return failed_ ? absl::UnavailableError("the GPU has failed") : absl::OkStatus();
}

absl::Status Server::Readiness() const {
  WS_RETURN_IF_ERROR(Health());
  return ready_ ? absl::OkStatus() : absl::UnavailableError("starting or draining");
}

void Server::OnDeviceFailure(const absl::Status& cause) {
  LogError(absl::StrCat("the GPU has failed: ", cause.message(),
                        needs_gpu_ ? "; stopping" : "; it gets no more work"));
  if (!needs_gpu_) return;
  if (!failed_.exchange(true)) on_failure_();
}

}  // namespace warpstring
