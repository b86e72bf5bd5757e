#include "kernels/text/case_step.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/pipeline/splice.h"
#include "kernels/text/host_characters.h"
#include "kernels/text/unicode_steps.h"

namespace warpstring {
namespace {

// Afterwards the rows own their bytes, so nobody else can change them.
void FlipAsciiLetters(HostRows& rows, uint8_t first_letter) {
  Column flipped;
  uint8_t* out = rows.owned_data();
  const bool in_place = out != nullptr;
  if (!in_place) out = ResizeColumn<uint8_t>(flipped, rows.bytes());
  std::transform(rows.data(), rows.data() + rows.bytes(), out, [first_letter](uint8_t byte) {
    return byte ^ (static_cast<uint8_t>(byte - first_letter) < 26 ? 0x20 : 0);
  });
  if (!in_place) rows.SetData(std::move(flipped));
}

// A sigma is not ignorable, so no stretch is searched more than twice. Earlier letters are in lower
// case by now, which leaves them cased.
bool IsFinalSigmaOnHost(CaseTable table, const uint8_t* row, int32_t size, int32_t sigma) {
  constexpr int32_t kAnyReach = std::numeric_limits<int32_t>::max();
  int32_t before = sigma - 1;
  int32_t after = sigma + 2;
  return table.Nearest(row, size, before, -1, kAnyReach) == Casing::kCased &&
         table.Nearest(row, size, after, 1, kAnyReach) != Casing::kCased;
}

}  // namespace

std::string CaseStep::Key() const {
  if (change_ == CaseChange::kFold) return "casefold";
  return change_ == CaseChange::kUpper ? "upper" : "lower";
}

absl::Status CaseStep::RunCpu(HostRows& rows, const StepRun& run) const {
  FlipAsciiLetters(rows, first_letter());
  const CaseTable table = {table_->data()};
  uint8_t* const data = rows.owned_data();
  HostSplicer splicer(rows, run);
  WantedPoll poll(run);
  for (LeadWalk walk(rows); walk.Next();) {
    const int32_t at = walk.at();
    if (!poll.WantedAt(at)) return absl::OkStatus();
    const Utf8Sequence sequence = walk.Decode();
    const CaseEntry entry = table.At(sequence.rune);
    if (entry.value() == 0) continue;
    const int32_t end = at + sequence.bytes;
    if (entry.resized()) {
      const HostEdit edit = {walk.row(),
                             at - walk.row_begin(),
                             end - walk.row_begin(),
                             {table.Text(entry), table.TextBytes(entry), 1}};
      if (!splicer.Apply({&edit, 1})) return absl::OkStatus();
    } else {
      if (sequence.bytes > 2) data[end - 3] ^= static_cast<uint8_t>(entry.bits);
      data[end - 2] ^= static_cast<uint8_t>(entry.bits >> 8);
      data[end - 1] ^= static_cast<uint8_t>(entry.bits >> 16);
    }
    if (entry.sigma()) {
      const int32_t begin = walk.row_begin();
      if (IsFinalSigmaOnHost(table, data + begin, walk.row_end() - begin, at - begin)) {
        data[at + 1] ^= kFinalSigmaBit;
      }
    }
  }
  std::move(splicer).Finish(rows.count());
  return absl::OkStatus();
}

StepPtr MakeUnicodeUpper() { return std::make_shared<CaseStep>(CaseChange::kUpper); }

StepPtr MakeUnicodeLower() { return std::make_shared<CaseStep>(CaseChange::kLower); }

StepPtr MakeCasefold() { return std::make_shared<CaseStep>(CaseChange::kFold); }

}  // namespace warpstring
