#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/access/credentials.h"
#include "server/app/backends.h"
#include "server/app/options.h"
#include "server/app/pattern_directory.h"
#include "server/files/poller.h"
#include "server/metrics/http_server.h"
#include "server/metrics/metrics.h"
#include "server/patterns/pattern_cache.h"
#include "server/rpc/call_gate.h"
#include "server/rpc/grpc_server.h"
#include "server/rpc/service_context.h"
#include "server/scheduler/scheduler.h"
#include "server/shm/region_table.h"
#include "server/shm/shm_socket.h"

namespace warpstring {

// The whole service, put together. It touches no signals and never exits, so a test can run
// several in one process.
class Server final : private SchedulerObserver {
 public:
  // Returns once calls are being served. If the GPU fails under `--backend cuda`, `on_failure` runs
  // once, on a lane's thread. It should make another thread call Stop.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options,
                                                       Backends backends,
                                                       std::function<void()> on_failure);

  // Cancels the calls that are still open, and waits for running batches and compiles.
  ~Server() override = default;

  // With the ports that were bound.
  const std::vector<Address>& addresses() const { return grpc_->addresses(); }
  const Address& metrics_address() const { return http_->address(); }

  // Whether the process should exit with an error, to be restarted.
  bool failed() const { return failed_; }

  // Fails readiness, refuses new calls after the drain delay, and waits until the accepted ones
  // have sent their replies. Those still open at the deadline are cancelled. The HTTP pages stay
  // up.
  void Stop(std::chrono::steady_clock::time_point deadline);

 private:
  Server(const ServerOptions& options, Backends backends, std::function<void()> on_failure,
         std::map<std::string, int64_t> limits);

  absl::Status Listen(const ServerOptions& options);
  absl::Status FollowPatterns(const std::string& path);
  absl::Status ServeSharedMemory();
  absl::Status Health() const;
  absl::Status Readiness() const;

  void OnBatch(const BatchRecord& batch) override { metrics_.OnBatch(batch); }
  void OnFallback(std::string_view reason) override { metrics_.OnFallback(reason); }
  void OnDeviceFailure(const absl::Status& cause) override;

  const bool needs_gpu_;
  const absl::Duration drain_delay_;
  const std::function<void()> on_failure_;
  std::atomic<bool> ready_ = false;
  std::atomic<bool> failed_ = false;

  // Each uses only those above it.
  Metrics metrics_;
  Scheduler scheduler_;
  RowBuffers row_buffers_;
  RegionTable regions_;
  std::unique_ptr<ShmSocket> shm_socket_;
  PatternCache patterns_;
  std::optional<PatternDirectory> pattern_directory_;
  std::optional<Poller> pattern_poller_;
  std::unique_ptr<Credentials> credentials_;
  CallGate gate_;
  BitQuota bits_;
  Callers callers_;
  const ServiceContext service_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<GrpcServer> grpc_;
};

}  // namespace warpstring
