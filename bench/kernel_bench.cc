// Kernel rates, one JSON object a line.
//
// The rows are uploaded once. Each run is then timed between two CUDA events, which take in every
// launch and every wait of the operation, but not the download. The last run's result is compared
// with the CPU back end's.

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
#include "kernels/pipeline/split_lines.h"
#include "kernels/pipeline/stage.h"
#include "kernels/search/search.h"
#include "kernels/transform/transform.h"
#include "server/backend/cuda_lane.h"

namespace warpstring::bench {
namespace {

constexpr int kRuns = 7;
// Enough for every run of one operation to have buffers of its own.
constexpr int64_t kStandingBytes = int64_t{16} << 30;

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

template <typename T>
T Take(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

void Print(const nlohmann::json& line) { std::cout << line << '\n' << std::flush; }

struct Work {
  std::string name;
  StepPtr step;  // One of these two is set.
  StagePtr stage;
};

Columns RunOnCpu(const Operation& operation, const Input& input) {
  Budget replies(kMaxBufferBytes);
  ReplyQuota quota(kMaxBufferBytes, replies);
  std::vector<Piece> pieces;
  for (const Input& part : input.Cut(1 << 20)) pieces.push_back({.input = part, .quota = &quota});
  TimeInParallel(std::thread::hardware_concurrency(), pieces.size(),
                 [&](unsigned /*thread*/, size_t piece) { operation.RunCpu(pieces[piece]); });
  for (const Piece& piece : pieces) Check(piece.outcome.status);
  return operation.Merge(absl::MakeSpan(pieces));
}

class Bench {
 public:
  Bench()
      : memory_(Take(DeviceMemory::Create(0, 2 * kStandingBytes))),
        lane_(Take(CudaLane::Create(
            {.streams = 1, .batch_bytes = kStandingBytes, .max_device_bytes = 2 * kStandingBytes},
            *memory_, tables_))) {}

  void MeasureCopyAndSplit(const std::string& text) {
    Workspace workspace(*lane_);
    const int64_t bytes = std::ssize(text);
    auto* from = workspace.Allocate<uint8_t>(bytes);
    auto* to = workspace.Allocate<uint8_t>(bytes);
    workspace.UploadTo(from, text.data(), bytes);
    auto* stream = static_cast<cudaStream_t>(workspace.StreamForLaunch());
    const auto copy = [&] {
      Check(CudaStatus(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream),
                       "copying"));
      End(workspace);
    };
    const auto split = [&] {
      SplitLines(from, {0, static_cast<int32_t>(bytes)}, workspace);
      End(workspace);
    };
    cudaDeviceProp device = {};
    Check(CudaStatus(cudaGetDeviceProperties(&device, 0), "describing the GPU"));
    Print({{"work", "copy"},
           {"device", device.name},
           {"bytes", bytes},
           {"rate", Rate(bytes, workspace, copy)}});
    Print({{"work", "find lines"}, {"bytes", bytes}, {"rate", Rate(bytes, workspace, split)}});
    lane_->EndBatch();
  }

  void Measure(const Work& work, const std::string& layout, const Input& input) {
    Budget replies(kMaxBufferBytes);
    ReplyQuota quota(kMaxBufferBytes, replies);
    Piece piece = {.input = input, .quota = &quota};
    Piece* const pieces[] = {&piece};
    Workspace workspace(*lane_);
    const DeviceBatch uploaded(pieces, workspace);
    const StagePtr stage = work.stage ? work.stage : MakeRowsOutput();
    int runs_left = kRuns + 1;
    const double rate = Rate(input.bytes(), workspace, [&] {
      piece.outcome.row_count = uploaded.rows().count;
      piece.outcome.columns.resize(stage->layout().size());
      DeviceBatch batch = uploaded;  // Without the indexes that earlier runs built.
      if (work.step) work.step->RunCuda(batch);
      // Only the last run of a step pays for a download.
      if (--runs_left == 0 || work.stage) {
        stage->RunCuda(batch);
      } else {
        End(workspace);
      }
      if (runs_left > 0) piece.Reset();
    });
    lane_->EndBatch();

    const Columns& columns = piece.outcome.columns;
    const auto operation = MakePipeline(std::vector<StepPtr>(work.step ? 1 : 0, work.step), stage);
    if (columns != RunOnCpu(*operation, input)) {
      throw std::runtime_error(work.name + " on " + layout + " differs from the CPU's result");
    }
    nlohmann::json line = {
        {"work", work.name}, {"layout", layout}, {"bytes", input.bytes()}, {"rate", rate}};
    if (work.name.starts_with("search")) {
      MatchDigest digest;
      digest.Add(Values<uint32_t>(columns[kSearchPatternIds]),
                 Values<uint32_t>(columns[kSearchStarts]));
      line["digest"] = digest.ToString();
    }
    Print(line);
  }

 private:
  static void End(Workspace& workspace) {
    workspace.Mark(Milestone::kComputed);
    workspace.Mark(Milestone::kDownloaded);
    workspace.Wait();
  }

  // `run` passes the last two milestones.
  template <typename Run>
  double Rate(int64_t bytes, Workspace& workspace, const Run& run) {
    return MedianRate(bytes, kRuns, [&] {
      workspace.Mark(Milestone::kStart);
      workspace.Wait();
      workspace.Mark(Milestone::kUploaded);
      run();
      Check(workspace.status());
      StageTimes times;
      Check(lane_->ReadTimes(times));
      return absl::ToDoubleSeconds(times.compute);
    });
  }

  std::unique_ptr<DeviceMemory> memory_;
  TableCache tables_;
  std::unique_ptr<CudaLane> lane_;
};

std::vector<Work> AllWork(const std::string& patterns_folder) {
  std::string table(256, 0);
  std::iota(table.rbegin(), table.rend(), 0);
  std::vector<Work> work = {
      {"add_bytes", MakeAddBytes(1)},
      {"translate", Take(MakeTranslate(table))},
      {"upper", MakeAsciiUpper()},
      {"shift_bits", MakeShiftBits(13)},
      {"rotate_bits", MakeRotateBits(13)},
      // The shortest line has one byte, and a move costs the same whatever its count.
      {"move_bits", Take(MakeMoveBits(3, 5, -3))},
      {"encode", MakeHexEncode()},
      {"hash xxh3", nullptr, Take(MakeRowHash(HashAlgorithm::kXxh3, 0))},
      {"hash murmur3", nullptr, Take(MakeRowHash(HashAlgorithm::kMurmur3, 0))}};
  for (const std::string name : {"words-100", "words-10k", "words-100k"}) {
    const auto words =
        ReadLines(std::string(patterns_folder).append("/").append(name).append(".txt"));
    const std::vector<std::string_view> literals(words.begin(), words.end());
    const auto set = Take(CompileLiterals(literals, MatchKind::kLeftmostLongest));
    work.push_back({"search " + name, nullptr, MakeLiteralSearch(set, Report::kMatches)});
  }
  return work;
}

// `only` picks the measurements whose "work/layout" holds one of its words.
void Run(const std::string& text_path, const std::string& patterns_folder,
         const std::vector<std::string>& only) {
  const std::string text = ReadFile(text_path);
  const Columns lines = HostRows(Input::FromLines(text)).TakeColumns();
  const std::pair<std::string, Input> layouts[] = {
      {"1 KiB rows", Take(Input::FromFixed({text.data(), text.size() / 1024 * 1024}, 1024))},
      {"lines", Take(Input::FromOffsets(lines[kTransformData], lines[kTransformOffsets]))}};
  Bench bench;
  bench.MeasureCopyAndSplit(text);
  for (const Work& work : AllWork(patterns_folder)) {
    for (const auto& [layout, input] : layouts) {
      const std::string name = work.name + "/" + layout;
      const auto picks = [&](const std::string& word) {
        return name.find(word) != std::string::npos;
      };
      if (only.empty() || std::ranges::any_of(only, picks)) bench.Measure(work, layout, input);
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
