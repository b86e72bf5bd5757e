#include "kernels/text/rearrange.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>

#include "absl/strings/str_cat.h"
#include "kernels/pipeline/rewrite_rows.h"
#include "kernels/text/text_steps.h"

namespace warpstring {
namespace {

uint64_t EightBytesAt(const uint8_t* at) {
  uint64_t word = 0;
  std::memcpy(&word, at, sizeof(word));
  return word;
}

bool AreEightAscii(uint64_t word) { return (word & 0x8080808080808080) == 0; }

// The byte at which a position of a slice lies. It walks from the end that the position counts
// from.
int32_t ByteOfSlicePosition(const uint8_t* row, int32_t size, int32_t position) {
  if (position >= size) return size;
  if (position <= -size) return 0;
  int32_t at = position >= 0 ? 0 : size;
  while (position > 0 && at < size) {
    const bool eight = position >= 8 && size - at >= 8 && AreEightAscii(EightBytesAt(row + at));
    at += eight ? 8 : SizeOfCharacter(row + at, size - at);
    position -= eight ? 8 : 1;
  }
  while (position < 0 && at > 0) {
    const bool eight = position <= -8 && at >= 8 && AreEightAscii(EightBytesAt(row + at - 8));
    at = eight ? at - 8 : PlaceOfCharacter(row, at, at - 1).begin;
    position += eight ? 8 : 1;
  }
  return at;
}

}  // namespace

std::string SliceStep::Key() const { return absl::StrCat("slice ", start_, " ", stop_); }

absl::Status SliceStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  RewriteEachRow(rows, rows.bytes(), [this](absl::Span<const uint8_t> row, uint8_t* out) {
    const auto size = static_cast<int32_t>(row.size());
    const int32_t begin = ByteOfSlicePosition(row.data(), size, start_);
    const int32_t end = ByteOfSlicePosition(row.data(), size, stop_);
    return std::copy(row.data() + begin, row.data() + std::max(begin, end), out);
  });
  return absl::OkStatus();
}

absl::Status ReverseStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  RewriteEachRow(rows, rows.bytes(), [](absl::Span<const uint8_t> row, uint8_t* out) {
    const uint8_t* in = row.data();
    for (auto left = static_cast<int32_t>(row.size()); left > 0;) {
      int32_t size = 8;
      if (left >= size && AreEightAscii(EightBytesAt(in))) {
        const uint64_t reversed = __builtin_bswap64(EightBytesAt(in));
        std::memcpy(out + left - size, &reversed, sizeof(reversed));
      } else {
        size = SizeOfCharacter(in, left);
        for (int32_t i = 0; i < size; ++i) out[left - size + i] = in[i];
      }
      in += size;
      left -= size;
    }
    return out + row.size();
  });
  return absl::OkStatus();
}

StepPtr MakeSlice(std::optional<int32_t> start, std::optional<int32_t> stop) {
  return std::make_shared<SliceStep>(start.value_or(0),
                                     stop.value_or(std::numeric_limits<int32_t>::max()));
}

StepPtr MakeReverse() { return std::make_shared<ReverseStep>(); }

}  // namespace warpstring
