#include "kernels/text/spacing.h"

#include <algorithm>
#include <memory>

#include "kernels/pipeline/rewrite_rows.h"
#include "kernels/text/text_steps.h"
#include "kernels/text/whitespace.h"

namespace warpstring {

absl::Status TrimStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  RewriteEachRow(rows, rows.bytes(), [](absl::Span<const uint8_t> row, uint8_t* out) {
    const uint8_t* begin = row.data();
    const uint8_t* end = begin + row.size();
    for (int32_t size = 1; size > 0 && begin < end; begin += size) {
      size = WhitespaceAt(begin, static_cast<int32_t>(end - begin));
    }
    for (int32_t size = 1; size > 0 && begin < end; end -= size) {
      size = WhitespaceBefore(end, static_cast<int32_t>(end - begin));
    }
    return std::copy(begin, end, out);
  });
  return absl::OkStatus();
}

absl::Status CollapseWhitespaceStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  RewriteEachRow(rows, rows.bytes(), [](absl::Span<const uint8_t> row, uint8_t* const first) {
    const auto size = static_cast<int32_t>(row.size());
    uint8_t* out = first;
    // Numbers rather than branches, which the ends of words would defeat.
    uint32_t after_space = 1;
    for (int32_t at = 0; at < size; ++at) {
      const uint8_t byte = row[at];
      uint32_t space = FlagAsciiWhitespace(byte) >> 7;
      if (MayStartWideWhitespace(byte)) {
        const int32_t bytes = WhitespaceAt(row.data() + at, size - at);
        space = bytes > 0 ? 1 : 0;
        at += std::max(bytes - 1, 0);
      }
      *out = byte ^ ((byte ^ ' ') & -space);
      out += 1 - (space & after_space);
      after_space = space;
    }
    return after_space != 0 && out > first ? out - 1 : out;
  });
  return absl::OkStatus();
}

StepPtr MakeTrim() { return std::make_shared<TrimStep>(); }

StepPtr MakeCollapseWhitespace() { return std::make_shared<CollapseWhitespaceStep>(); }

}  // namespace warpstring
