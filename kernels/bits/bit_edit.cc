#include "kernels/bits/bit_edit.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/bits/host_bits.h"
#include "kernels/core/workspace.h"

namespace warpstring {
namespace {

// On an H100, a block of threads keeps up with one core from about this size, and many streams
// gain.
constexpr int64_t kMinGpuBufferBytes = 128 << 10;

// A batch is full at about a tenth of a millisecond of one core, or at a block for each of a large
// GPU's multiprocessors that lasts as long as a launch should.
constexpr int64_t kCpuWorkPerWeight = 16;
constexpr int64_t kGpuWorkPerWeight = 1024;

// A batch lasts as long as its heaviest message, so only those within a factor of four share one.
int WorkClass(int64_t work_bytes) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(work_bytes) >> 22) + 1) / 2;
}

}  // namespace

BitEdit::BitEdit(const BitScript& script, BitPlan plan, State& state, int64_t new_capacity_bytes)
    : plan_(std::move(plan)),
      data_(std::string_view(script.data).substr(0, plan_.data_bytes)),
      op_count_(std::ssize(script.ops)),
      state_(state),
      new_capacity_bytes_(new_capacity_bytes),
      key_(absl::StrCat("edit_bits ", WorkClass(plan_.work_bytes))) {}

int64_t BitEdit::spare_bytes() const {
  return new_capacity_bytes_ == 0 ? 0 : new_capacity_bytes_ + Workspace::kPadding;
}

bool BitEdit::pays_on_gpu() const { return plan_.most_bits >= kMinGpuBufferBytes * 8; }

int64_t BitEdit::weight(bool on_gpu) const {
  return plan_.data_bytes + plan_.read_bytes +
         plan_.work_bytes / (on_gpu ? kGpuWorkPerWeight : kCpuWorkPerWeight);
}

bool BitEdit::Begin(Piece& piece) const {
  if (!piece.Charge(plan_.reply_bytes)) return false;
  piece.outcome.row_count = op_count_;
  piece.outcome.columns.resize(kBitEditColumns);
  return true;
}

void BitEdit::RunCpu(Piece& piece) const {
  if (!Begin(piece)) return;
  auto* value = ResizeColumn<uint32_t>(piece.outcome.columns[kBitValues], plan_.value_count);
  char* const read = ResizeColumn<char>(piece.outcome.columns[kBitData], plan_.read_bytes);
  state_.changing = true;
  auto* words = reinterpret_cast<uint64_t*>(state_.memory.get());
  if (state_.spare != nullptr) {
    const uint64_t* old = std::exchange(words, reinterpret_cast<uint64_t*>(state_.spare.get()));
    std::copy_n(old, (plan_.bits_before + 63) / 64, words);
  }
  const HostBits bits(words);
  for (const auto& [kind, start, count, other] : plan_.actions) {
    if (!piece.wanted()) {
      piece.outcome.status = absl::CancelledError("the call was cancelled");
      return;
    }
    switch (kind) {
      case BitAction::Kind::kMove:
        bits.Move(start, count, other);
        break;
      case BitAction::Kind::kWrite:
        bits.Write(start, count, data_.data() + other);
        break;
      case BitAction::Kind::kFill:
        bits.Fill(start, count, other != 0);
        break;
      case BitAction::Kind::kRead:
        bits.Read(start, count, read + other);
        break;
      case BitAction::Kind::kCount:
        *value++ = static_cast<uint32_t>(bits.Count(start, count));
        break;
      case BitAction::Kind::kFind:
        *value++ = static_cast<uint32_t>(bits.Find(start, count, other) + 1);
        break;
    }
  }
}

}  // namespace warpstring
