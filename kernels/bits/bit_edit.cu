#include <cstdint>
#include <vector>

#include "kernels/bits/bit_commands.cuh"
#include "kernels/bits/bit_edit.h"
#include "kernels/bits/bit_rounds.cuh"
#include "kernels/core/workspace.h"
#include "kernels/device/launch.cuh"

namespace warpstring {
namespace {

// On an H100, twice the threads or twice the vectors were slower on buffers of 4 and of 256 KiB.
constexpr int kBitThreads = TileSize(512, 8);
constexpr int kBitVectorsPerThread = TileSize(4, 2);
using BitRunner = BitCommandRunner<BitTeam<kBitThreads>, kBitVectorsPerThread>;

#ifdef __CUDACC__
__global__ void __launch_bounds__(kBitThreads, 1)
    BitTasksKernel(const BitCommand* __restrict__ commands, const BitTask* tasks) {
  BitRunner::Run(commands, tasks[blockIdx.x].begin, tasks[blockIdx.x].end);
}
#endif

void RunBitTasksAsync(const BitCommand* commands, const BitTask* tasks, int32_t count,
                      Workspace& workspace) {
#ifdef __CUDACC__
  auto* stream = static_cast<cudaStream_t>(workspace.StreamForLaunch());
  if (!workspace.ok()) return;
  BitTasksKernel<<<count, kBitThreads, 0, stream>>>(commands, tasks);
  workspace.Update(CudaStatus(cudaGetLastError(), "launching a kernel"));
#else
  ForEachAsync(
      count, [=](int32_t task) { BitRunner::Run(commands, tasks[task].begin, tasks[task].end); },
      workspace);
#endif
}

// Between the order of a message's bytes and that of a buffer's words.
void SwapBitWordsAsync(uint32_t* words, int64_t bytes, Workspace& workspace) {
  ForEachAsync(
      static_cast<int32_t>(DivideUp<int64_t>(bytes, Vector::kBytes)),
      [=] WS_KERNEL(int32_t index) {
        auto vector = LoadAligned<Vector>(words, index);
        for (uint32_t& word : vector.words) word = SwapBytes(word);
        StoreAligned(words, index, vector);
      },
      workspace);
}

// A message of a batch, and where its parts start in the batch's arrays.
struct BitMessage {
  const BitEdit* edit;
  Piece* piece;
  BitRounds::Needs needs;
  int64_t data_byte;
  int64_t value;
  int64_t read_word;
};

}  // namespace

void BitEdit::RunTurnsCuda(absl::Span<const Turn> turns, Workspace& workspace) const {
  std::vector<BitMessage> messages;
  size_t actions = 0;
  int64_t data_bytes = 0;
  int64_t value_count = 0;
  int64_t read_words = 0;
  for (const Turn& turn : turns) {
    const auto* edit = static_cast<const BitEdit*>(turn.operation);
    if (!edit->Begin(*turn.piece)) continue;
    const BitPlan& plan = edit->plan_;
    messages.push_back(
        {edit, turn.piece, BitRounds::NeedsOf(plan), data_bytes, value_count, read_words});
    actions += plan.actions.size();
    data_bytes += plan.data_bytes;
    value_count += plan.value_count;
    read_words += DivideUp<int64_t>(plan.read_bytes, 4);
  }

  workspace.Mark(Milestone::kStart);
  auto* const data = workspace.Allocate<uint32_t>(DivideUp<int64_t>(data_bytes, 4));
  auto* const values = workspace.AllocateFilled<uint32_t>(value_count, 0);
  auto* const reads = workspace.AllocateFilled<uint32_t>(read_words, 0);
  BitRounds rounds(actions);
  for (const BitMessage& message : messages) {
    const auto [scratch_words, tally_words] = message.needs;
    const State& state = message.edit->state_;
    auto* const old = reinterpret_cast<uint32_t*>(state.memory.get());
    const BitRounds::Memory memory = {
        .buffer = state.spare != nullptr ? reinterpret_cast<uint32_t*>(state.spare.get()) : old,
        .data = {data, message.data_byte},
        .values = {values, message.value * 4},
        .reads = {reads, message.read_word * 4},
        .scratch = scratch_words > 0 ? workspace.Allocate<uint32_t>(scratch_words) : nullptr,
        .tallies = tally_words > 0 ? workspace.AllocateFilled<uint32_t>(tally_words, 0) : nullptr};
    if (!workspace.ok()) return;
    workspace.UploadTo(reinterpret_cast<char*>(data) + message.data_byte,
                       message.edit->data_.data(), std::ssize(message.edit->data_));
    rounds.AddMessage(message.edit->plan_, old, memory);
  }
  std::vector<BitTask> all_tasks;
  for (const std::vector<BitTask>& round : rounds.rounds()) {
    all_tasks.insert(all_tasks.end(), round.begin(), round.end());
  }
  const BitCommand* const commands = workspace.Upload(rounds.commands());
  const BitTask* tasks = workspace.Upload(all_tasks);
  workspace.Mark(Milestone::kUploaded);
  if (!workspace.ok()) return;

  for (const BitMessage& message : messages) message.edit->state_.changing = true;
  SwapBitWordsAsync(data, data_bytes, workspace);
  for (const std::vector<BitTask>& round : rounds.rounds()) {
    RunBitTasksAsync(commands, tasks, static_cast<int32_t>(round.size()), workspace);
    tasks += round.size();
  }
  SwapBitWordsAsync(reads, read_words * 4, workspace);
  workspace.Mark(Milestone::kComputed);

  for (const BitMessage& message : messages) {
    workspace.DownloadAsync(values, message.value, message.edit->plan_.value_count,
                            message.piece->outcome.columns[kBitValues]);
  }
  for (const BitMessage& message : messages) {
    workspace.DownloadAsync(reinterpret_cast<const char*>(reads), message.read_word * 4,
                            message.edit->plan_.read_bytes,
                            message.piece->outcome.columns[kBitData]);
  }
  workspace.Mark(Milestone::kDownloaded);
  workspace.Wait();
}

}  // namespace warpstring
