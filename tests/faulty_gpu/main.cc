// warpstring-server with a GPU that fails on request. The scheduler, the metrics and everything
// above them are the real ones. The GPU is a stand-in, or with FAULTY_GPU=real in the environment
// the machine's own.
//
// A row that is exactly one of these words makes trouble for its batch, or with " next" after it
// for the batch that follows:
//
//   gpu:out-of-memory  the batch does not fit
//   gpu:fault          a kernel traps
//   gpu:hang           a kernel outlasts --gpu-hang-seconds
//   gpu:crawl          the batch takes three times that long, but never stands still
//
// These act on their own batch only:
//
//   gpu:slow           it takes a fifth of a second longer
//   gpu:long-row       the piece is handed to the CPU
//   gpu:bug            the call fails with INTERNAL

#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/time/clock.h"
#include "kernels/core/error.h"
#include "server/app/flags.h"
#include "server/app/process.h"
#include "tests/faulty_gpu/trouble.h"

namespace warpstring {
namespace {

constexpr std::pair<const char*, Trouble> kTroubleWords[] = {
    {"gpu:out-of-memory", Trouble::kOutOfMemory},
    {"gpu:fault", Trouble::kFault},
    {"gpu:hang", Trouble::kHang},
    {"gpu:crawl", Trouble::kCrawl}};

bool HasRow(absl::Span<Piece* const> pieces, std::string_view word) {
  bool found = false;
  for (const Piece* piece : pieces) {
    piece->input.ForEachRow([&](std::string_view row) { found = found || row == word; });
  }
  return found;
}

absl::StatusOr<std::unique_ptr<TroubledGpu>> OpenTroubledGpu(const CudaOptions& options) {
  const char* kind = std::getenv("FAULTY_GPU");
  if (kind == nullptr || std::string_view(kind) != "real") return MakeStandInGpu(options);
#ifdef WARPSTRING_HAS_CUDA
  return OpenRealGpu(options);
#else
  return absl::FailedPreconditionError("this build has no CUDA back end");
#endif
}

absl::StatusOr<Backends> OpenFaultyBackends(const ServerOptions& options) {
  auto gpu = OpenTroubledGpu(options.cuda);
  WS_RETURN_IF_ERROR(gpu.status());
  Backends backends = {.cpu = MakeCpuBackend(options.cpu)};
  backends.gpus.push_back(*std::move(gpu));
  return backends;
}

}  // namespace

absl::Status TroubledGpu::Run(int lane, const Operation& operation, absl::Span<Piece* const> pieces,
                              StageTimes& times) {
  Trouble trouble = next_.exchange(Trouble::kNone);
  for (const auto& [word, asked] : kTroubleWords) {
    if (HasRow(pieces, word)) trouble = asked;
    if (HasRow(pieces, std::string(word) + " next")) next_ = asked;
  }
  WS_RETURN_IF_ERROR(RunInto(trouble, lane, operation, pieces, times));
  for (Piece* piece : pieces) {
    if (HasRow({piece}, "gpu:long-row")) piece->outcome.fallback_reason = "long_row";
    if (HasRow({piece}, "gpu:bug")) piece->outcome.status = absl::InternalError("a bug");
  }
  if (HasRow(pieces, "gpu:slow")) absl::SleepFor(absl::Milliseconds(200));
  return absl::OkStatus();
}

}  // namespace warpstring

int main(int argc, char** argv) {
  const auto command = warpstring::ParseCommandLine(argc, argv);
  if (!command.ok()) {
    std::cerr << "faulty_gpu_server: " << command.status().message() << "\n";
    return 2;
  }
  if (!command->reply.empty()) {
    std::cout << command->reply;
    return 0;
  }
  return warpstring::ServeUntilStopped(command->options, warpstring::OpenFaultyBackends);
}
