// warpstring-server with a stand-in for the CUDA back end, so that a machine without a GPU can
// exercise the GPU's metrics. The scheduler, the metrics and everything above them are the real
// ones. The stand-in computes on the CPU and makes up its copy times and its memory.
//
// A row that is exactly one of these words makes trouble:
//
//   gpu:slow           the batch takes a fifth of a second longer
//   gpu:long-row       the piece is handed to the CPU
//   gpu:bug            the call fails with INTERNAL
//   gpu:out-of-memory  the batch does not fit
//   gpu:fault          the device is lost

#include <chrono>
#include <cstdint>
#include <iostream>
#include <memory>
#include <optional>
#include <string_view>
#include <thread>

#include "server/app/flags.h"
#include "server/app/process.h"

namespace warpstring {
namespace {

bool HasRow(const Piece& piece, std::string_view word) {
  bool found = false;
  piece.input.ForEachRow([&](std::string_view row) { found = found || row == word; });
  return found;
}

class FakeGpu final : public Backend {
 public:
  explicit FakeGpu(int streams) : cpu_(MakeCpuBackend({.threads = streams})) {}

  int lanes() const override { return cpu_->lanes(); }
  int64_t batch_bytes() const override { return int64_t{4} << 20; }

  absl::Status Run(int lane, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& times) override {
    if (absl::Status status = cpu_->Run(lane, operation, pieces, times); !status.ok()) {
      return status;
    }
    times.upload = absl::Microseconds(40);
    times.download = absl::Microseconds(20);
    bool slow = false;
    for (Piece* piece : pieces) {
      if (HasRow(*piece, "gpu:fault")) return absl::InternalError("a kernel trapped");
      if (HasRow(*piece, "gpu:out-of-memory")) return absl::ResourceExhaustedError("no memory");
      if (HasRow(*piece, "gpu:long-row")) piece->outcome.fallback_reason = "long_row";
      if (HasRow(*piece, "gpu:bug")) piece->outcome.status = absl::InternalError("a bug");
      slow = slow || HasRow(*piece, "gpu:slow");
    }
    if (slow) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return absl::OkStatus();
  }

  std::optional<DeviceInfo> device() const override {
    return DeviceInfo{.name = "Stand-in",
                      .total_bytes = int64_t{16} << 30,
                      .max_bytes = int64_t{8} << 30,
                      .used_bytes = int64_t{2} << 30};
  }

 private:
  const std::unique_ptr<Backend> cpu_;
};

absl::StatusOr<Backends> OpenFakeBackends(const ServerOptions& options) {
  Backends backends = {.cpu = MakeCpuBackend(options.cpu)};
  backends.gpus.push_back(std::make_unique<FakeGpu>(options.cuda.streams));
  return backends;
}

}  // namespace
}  // namespace warpstring

int main(int argc, char** argv) {
  const auto command = warpstring::ParseCommandLine(argc, argv);
  if (!command.ok()) {
    std::cerr << "fake_gpu_server: " << command.status().message() << "\n";
    return 2;
  }
  if (!command->reply.empty()) {
    std::cout << command->reply;
    return 0;
  }
  return warpstring::ServeUntilStopped(command->options, warpstring::OpenFakeBackends);
}
