// Kernel rates, one JSON object a line.
//
// A rate is the input's bytes over the time between two CUDA events: one after the upload, and one
// before the download. That takes in every launch and every wait of the operation. Each result is
// compared with the CPU back end's.

#include <cuda_runtime_api.h>

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <numeric>

#include "bench/workload.h"
#include "kernels/bits/bits.h"
#include "kernels/device/cuda_status.h"
#include "kernels/hash/hash.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/stage.h"
#include "kernels/search/search.h"
#include "kernels/transform/transform.h"
#include "server/backend/cuda_backend.h"
#include "server/backend/cuda_handles.h"

namespace warpstring::bench {
namespace {

constexpr int kRuns = 5;

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

// Ends the timed runs of a step, which need not pay for a download.
class Discard final : public Stage {
 public:
  std::string Key() const override { return "discard"; }
  absl::Span<const ColumnKind> layout() const override { return {}; }
  void RunCpu(HostRows /*rows*/, Piece& /*piece*/) const override {}
  void RunCuda(DeviceBatch& batch) const override {
    batch.BeginDownload();
    batch.Finish();
  }
};

struct Work {
  std::string name;
  std::vector<StepPtr> steps;
  StagePtr stage;  // Null for a transform.
};

struct Layout {
  std::string name;
  Input input;
};

double CopyRate(size_t bytes) {
  using DevicePointer = CudaOwner<void*, cudaFree>;
  const auto allocate = [](void** pointer, size_t size) { return cudaMalloc(pointer, size); };
  DevicePointer from;
  DevicePointer to;
  OwnedEvent start;
  OwnedEvent end;
  Check(CudaStatus(CreateOwned(from, allocate, bytes), "allocating"));
  Check(CudaStatus(CreateOwned(to, allocate, bytes), "allocating"));
  Check(CudaStatus(CreateOwned(start, cudaEventCreateWithFlags, 0), "creating an event"));
  Check(CudaStatus(CreateOwned(end, cudaEventCreateWithFlags, 0), "creating an event"));
  return MedianRate(bytes, 21, [&] {
    cudaMemsetAsync(from.get(), 'a', bytes);
    cudaEventRecord(start.get());
    cudaMemcpyAsync(to.get(), from.get(), bytes, cudaMemcpyDeviceToDevice);
    cudaEventRecord(end.get());
    Check(CudaStatus(cudaEventSynchronize(end.get()), "copying"));
    float milliseconds = 0;
    Check(CudaStatus(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "timing"));
    return milliseconds / 1e3;
  });
}

// Returns the seconds of compute.
double RunOnGpu(Backend& gpu, const Operation& operation, const Input& input, Columns& columns) {
  Budget replies(kMaxBufferBytes);
  ReplyQuota quota(kMaxBufferBytes, replies);
  Piece piece = {.input = input, .quota = &quota};
  StageTimes times;
  Check(gpu.Run(0, operation, {&piece}, times));
  Check(piece.outcome.status);
  if (!piece.live()) throw std::runtime_error("the GPU declined the work");
  columns = std::move(piece.outcome.columns);
  return absl::ToDoubleSeconds(times.compute);
}

Columns RunOnCpu(const Operation& operation, const Input& input) {
  Budget replies(kMaxBufferBytes);
  ReplyQuota quota(kMaxBufferBytes, replies);
  std::vector<Piece> pieces;
  for (const Input& part : input.Cut(1 << 20)) pieces.push_back({.input = part, .quota = &quota});
  TimeInParallel(std::thread::hardware_concurrency(), pieces.size(),
                 [&](unsigned /*thread*/, size_t piece) { operation.RunCpu(pieces[piece]); });
  for (const Piece& piece : pieces) Check(piece.outcome.status);
  return operation.Merge(absl::MakeSpan(pieces)).value();
}

void Measure(Backend& gpu, const Work& work, const Layout& layout) {
  const auto whole = MakePipeline(work.steps, work.stage ? work.stage : MakeRowsOutput());
  const auto timed = work.stage ? whole : MakePipeline(work.steps, std::make_shared<Discard>());
  Columns columns;
  const double rate = MedianRate(layout.input.bytes(), kRuns,
                                 [&] { return RunOnGpu(gpu, *timed, layout.input, columns); });
  if (timed != whole) RunOnGpu(gpu, *whole, layout.input, columns);
  if (columns != RunOnCpu(*whole, layout.input)) {
    throw std::runtime_error(work.name + " on " + layout.name + " differs from the CPU's result");
  }
  nlohmann::json line = {{"work", work.name}, {"layout", layout.name}, {"rate", rate}};
  if (work.name.starts_with("search")) {
    MatchDigest digest;
    digest.Add(Values<uint32_t>(columns[kSearchPatternIds]),
               Values<uint32_t>(columns[kSearchStarts]));
    line["digest"] = digest.ToString();
  }
  std::cout << line << '\n' << std::flush;
}

std::vector<Work> AllWork(const std::string& patterns_folder) {
  std::string table(256, 0);
  std::iota(table.rbegin(), table.rend(), 0);
  std::vector<Work> work = {{"add_bytes", {MakeAddBytes(1)}},
                            {"translate", {MakeTranslate(table).value()}},
                            {"upper", {MakeAsciiUpper()}},
                            {"shift_bits", {MakeShiftBits(13)}},
                            {"rotate_bits", {MakeRotateBits(13)}},
                            // Every line has a byte, and a move costs the same whatever its count.
                            {"move_bits", {MakeMoveBits(3, 5, -3).value()}},
                            {"encode", {MakeHexEncode()}},
                            {"hash xxh3", {}, MakeRowHash(HashAlgorithm::kXxh3, 0).value()},
                            {"hash murmur3", {}, MakeRowHash(HashAlgorithm::kMurmur3, 0).value()}};
  for (const std::string name : {"words-100", "words-10k", "words-100k"}) {
    const auto words =
        ReadLines(std::string(patterns_folder).append("/").append(name).append(".txt"));
    const std::vector<std::string_view> literals(words.begin(), words.end());
    work.push_back(
        {"search " + name,
         {},
         MakeLiteralSearch(CompileLiterals(literals, MatchKind::kLeftmostLongest).value(),
                           Report::kMatches)});
  }
  return work;
}

// `only` picks the measurements whose "work/layout" holds one of its words.
void Run(const std::string& text_path, const std::string& patterns_folder,
         const std::vector<std::string>& only) {
  const std::string text = ReadFile(text_path);
  const Input lines = Input::FromLines(text);
  const Columns split = HostRows(lines).TakeColumns();
  const Layout layouts[] = {
      {"1 KiB rows", Input::FromFixed({text.data(), text.size() / 1024 * 1024}, 1024).value()},
      {"split lines", Input::FromOffsets(split[kTransformData], split[kTransformOffsets]).value()},
      {"raw lines", lines}};

  auto gpu = MakeCudaBackend({.streams = 1, .batch_bytes = std::ssize(text)});
  Check(gpu.status());
  std::cout << nlohmann::json{{"work", "copy"},
                              {"device", (*gpu)->device().value_or(DeviceInfo()).name},
                              {"rate", CopyRate(text.size())}}
            << '\n';
  for (const Work& work : AllWork(patterns_folder)) {
    for (const Layout& layout : layouts) {
      const std::string name = work.name + "/" + layout.name;
      const auto picks = [&](const std::string& word) {
        return name.find(word) != std::string::npos;
      };
      if (only.empty() || std::ranges::any_of(only, picks)) Measure(**gpu, work, layout);
    }
  }
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cout << "usage: kernel-bench TEXT PATTERNS_FOLDER [PART_OF_A_NAME]...\n";
    return argc == 2 && std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  try {
    warpstring::bench::Run(argv[1], argv[2], {argv + 3, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "kernel-bench: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
