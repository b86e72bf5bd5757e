// Kernel rates, for the cases of bench/cases.h. The work "limits" gives the rates of copies.
//
// The rows are uploaded once. A first run is compared with the CPU's result. Each later run is
// timed between two CUDA events, which take in every launch and every wait of the operation, and
// leaves its result on the device.

#include <malloc.h>

#include <future>
#include <nlohmann/json.hpp>
#include <optional>

#include "bench/cases.h"
#include "bench/timed_gpu.h"
#include "bench/workload.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/split_lines.h"
#include "kernels/pipeline/stage.h"
#include "kernels/transform/transform.h"

namespace warpstring::bench {
namespace {

constexpr int kRuns = 7;
constexpr int64_t kMaxResultBytes = int64_t{4} << 30;

// Lets one batch run many times: each run gets the buffers of the one before, and may skip its
// download.
class RepeatingStream final : public DeviceStream {
 public:
  explicit RepeatingStream(TimedGpu& gpu) : gpu_(gpu), stream_(gpu.stream()) {}
  ~RepeatingStream() override {
    stream_.Wait().IgnoreError();
    gpu_.EndBatch();
  }

  // What has been allocated so far is never handed out again.
  void KeepBuffers() { buffers_.clear(); }

  // Times `run`, which must pass the last two milestones. Downloads pass over a piece that is not
  // live, so `unwanted`, if there is one, is made so when the kernels have been queued.
  template <typename Run>
  double Seconds(Workspace& workspace, Piece* unwanted, const Run& run) {
    next_buffer_ = 0;
    unwanted_ = unwanted;
    workspace.Mark(Milestone::kStart);
    workspace.Wait();
    workspace.Mark(Milestone::kUploaded);
    run();
    Check(workspace.status());
    return gpu_.ComputeSeconds();
  }

  absl::StatusOr<void*> Allocate(size_t bytes) override {
    if (next_buffer_ == buffers_.size()) buffers_.emplace_back();
    absl::Span<char>& buffer = buffers_[next_buffer_++];
    if (buffer.data() == nullptr || buffer.size() < bytes) {
      absl::StatusOr<void*> fresh = stream_.Allocate(bytes);
      if (!fresh.ok()) return fresh;
      buffer = {static_cast<char*>(*fresh), bytes};
    }
    return buffer.data();
  }

  absl::Status MarkAsync(Milestone milestone) override {
    if (milestone == Milestone::kComputed && unwanted_ != nullptr) {
      unwanted_->outcome.fallback_reason = "only timed";
    }
    return stream_.MarkAsync(milestone);
  }

  void* handle() override { return stream_.handle(); }
  absl::Span<char> staging() override { return stream_.staging(); }
  absl::Span<char> mapped() override { return stream_.mapped(); }
  absl::StatusOr<const void*> Resident(const std::shared_ptr<const DeviceTable>& table) override {
    return stream_.Resident(table);
  }
  absl::Status CopyToDeviceAsync(void* device, const void* pinned, size_t bytes) override {
    return stream_.CopyToDeviceAsync(device, pinned, bytes);
  }
  absl::Status CopyToHostAsync(void* pinned, const void* device, size_t bytes) override {
    return stream_.CopyToHostAsync(pinned, device, bytes);
  }
  absl::Status FillAsync(void* device, uint8_t value, size_t bytes) override {
    return stream_.FillAsync(device, value, bytes);
  }
  absl::Status Wait() override { return stream_.Wait(); }

 private:
  TimedGpu& gpu_;
  DeviceStream& stream_;
  std::vector<absl::Span<char>> buffers_;
  size_t next_buffer_ = 0;
  Piece* unwanted_ = nullptr;
};

Columns RunOnCpu(const Operation& operation, const Input& input) {
  Budget replies(kMaxResultBytes);
  ReplyQuota quota(kMaxResultBytes, replies);
  const std::vector<Input> parts = input.Cut(1 << 20);
  std::vector<Piece> pieces(parts.size());
  TimeInParallel(std::thread::hardware_concurrency(), pieces.size(),
                 [&](unsigned /*thread*/, size_t index) {
                   pieces[index].input = parts[index];
                   pieces[index].quota = &quota;
                   operation.RunCpu(pieces[index]);
                 });
  for (const Piece& piece : pieces) Check(piece.outcome.status);
  return operation.Merge(absl::MakeSpan(pieces));
}

double FindLinesRate(TimedGpu& gpu, const std::string& text) {
  RepeatingStream stream(gpu);
  Workspace workspace(stream);
  auto* data = workspace.Allocate<uint8_t>(std::ssize(text));
  workspace.UploadTo(data, text.data(), std::ssize(text));
  stream.KeepBuffers();
  return MedianRate(text.size(), kRuns, [&] {
    return stream.Seconds(workspace, nullptr, [&] {
      SplitLines(data, {0, static_cast<int32_t>(text.size())}, workspace);
      workspace.Mark(Milestone::kComputed);
      workspace.Mark(Milestone::kDownloaded);
      workspace.Wait();
    });
  });
}

Json MeasureLimits(TimedGpu& gpu, const std::string& text) {
  return {{"device", gpu.name()},
          {"device_copy", gpu.DeviceCopyRate(std::ssize(text))},
          {"pinned_copy", gpu.PinnedCopyRate(std::ssize(text))},
          {"find_lines", FindLinesRate(gpu, text)}};
}

Json MeasureWork(TimedGpu& gpu, const Work& work, const Input& input, bool is_search) {
  std::future<Columns> expected =
      std::async(std::launch::async, [&] { return RunOnCpu(*work.MakeOperation(), input); });
  Budget replies(kMaxResultBytes);
  ReplyQuota quota(kMaxResultBytes, replies);
  Piece piece = {.input = input, .quota = &quota};
  Piece* const pieces[] = {&piece};
  RepeatingStream stream(gpu);
  Workspace workspace(stream);
  const DeviceBatch uploaded(pieces, workspace);
  stream.KeepBuffers();
  const auto run = [&](bool download) {
    piece.Reset();
    piece.outcome.row_count = uploaded.rows().count;
    piece.outcome.columns.resize(work.stage->layout().size());
    DeviceBatch batch = uploaded;  // Without the indexes that earlier runs built.
    const double seconds = stream.Seconds(workspace, download ? nullptr : &piece, [&] {
      if (work.step) work.step->RunCuda(batch);
      work.stage->RunCuda(batch);
    });
    Check(piece.outcome.status);
    return seconds;
  };

  run(/*download=*/true);
  if (!piece.live()) throw std::runtime_error("the GPU handed the rows to the CPU");
  const Columns& columns = piece.outcome.columns;
  if (columns != expected.get()) throw std::runtime_error("the result differs from the CPU's");
  // A step's kernel does not write the offsets that come back with its rows.
  Json reply = {
      {"bytes", uploaded.rows().bytes},
      {"output_bytes", work.step ? std::ssize(columns[kTransformData]) : BytesOf(columns)}};
  if (is_search) {
    MatchDigest digest;
    digest.Add(Values<uint32_t>(columns[kSearchPatternIds]),
               Values<uint32_t>(columns[kSearchStarts]));
    reply["digest"] = digest.ToString();
  }
  reply["rate"] = MedianRate(uploaded.rows().bytes, kRuns, [&] { return run(/*download=*/false); });
  return reply;
}

// Each check fills three copies of its result on the host. Faulting those pages in anew takes
// longer than the rest of a case.
void KeepFreedMemory() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  namespace bench = warpstring::bench;
  bench::KeepFreedMemory();
  bench::Materials materials;
  std::optional<bench::TimedGpu> gpu;
  return bench::ServeCases("kernel-bench", argc, argv, [&](const bench::Json& request) {
    if (!gpu) gpu.emplace();
    if (request.at("work") == "limits")
      return bench::MeasureLimits(*gpu, materials.TextOf(request));
    return bench::MeasureWork(*gpu, materials.WorkOf(request), materials.InputOf(request),
                              request.at("work") == "search");
  });
}
