#include "kernels/replace/replace_step.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

// Larger tables share launches only within their request. A quick hash would not do in their place:
// a client could make one collide, and have its replacements used on another's rows.
constexpr size_t kMaxKeyWords = 1024;

constexpr size_t kEditsAtATime = 256;

DeviceTable BuildTable(absl::Span<const Replacement> replacements) {
  DeviceTable table;
  table.reserve(replacements.size() + 1);
  uint32_t bytes = 0;
  for (const Replacement& replacement : replacements) {
    table.push_back(bytes | (replacement.mask ? ReplacementTable::kMaskFlag : 0));
    bytes += replacement.bytes.size();
  }
  table.push_back(bytes);
  table.resize(table.size() + DivideUp<size_t>(bytes, sizeof(uint32_t)));
  char* text = reinterpret_cast<char*>(table.data() + replacements.size() + 1);
  for (const Replacement& replacement : replacements) {
    text = std::ranges::copy(replacement.bytes, text).out;
  }
  return table;
}

}  // namespace

ReplaceStep::ReplaceStep(MatcherPtr matcher, absl::Span<const Replacement> replacements)
    : matcher_(std::move(matcher)),
      table_(std::make_shared<const DeviceTable>(BuildTable(replacements))),
      count_(replacements.size()),
      has_mask_(std::ranges::any_of(replacements, &Replacement::mask)) {
  static std::atomic<uint64_t> last_serial = 0;
  if (table_->size() > kMaxKeyWords) serial_ = ++last_serial;
}

std::string ReplaceStep::Key() const {
  const std::string matcher = matcher_->Key();
  std::string key =
      absl::StrCat("replace ", matcher.size(), ":", matcher, " ", count_, " ", serial_, " ");
  if (small()) {
    key.append(reinterpret_cast<const char*>(table_->data()), table_->size() * sizeof(uint32_t));
  }
  return key;
}

absl::Status ReplaceStep::RunCpu(HostRows& rows, const StepRun& run) const {
  const ReplacementTable table = {table_->data(), count_};
  HostSplicer splicer(rows, run);
  std::array<HostEdit, kEditsAtATime> edits;
  const auto replace = [&](absl::Span<const HostMatch> matches, absl::Span<const GroupSpan>) {
    while (!matches.empty()) {
      const size_t count = std::min(matches.size(), edits.size());
      for (size_t i = 0; i < count; ++i) {
        const HostMatch& match = matches[i];
        const auto count_characters = [&] {
          return match.end - match.start -
                 ExtraBytes(rows.Row(match.row).data(), match.start, match.end, match.end);
        };
        edits[i] = {match.row, match.start, match.end, table.For(match.id, count_characters)};
      }
      if (!splicer.Apply({edits.data(), count})) return false;
      matches.remove_prefix(count);
    }
    return true;
  };
  absl::Status status = matcher_->FindCpu(rows, run.piece(), 0, replace);
  if (!run.piece().live()) return absl::OkStatus();
  const int64_t good_rows = status.ok() ? rows.count() : ContextOf(status).row.value_or(0);
  std::move(splicer).Finish(static_cast<int32_t>(good_rows));
  return status;
}

absl::Status CheckReplacementCount(int64_t replacements, int64_t patterns) {
  if (replacements == 1 || replacements == patterns) return absl::OkStatus();
  return InvalidArgument(absl::StrCat("there are ", replacements, " replacements for ", patterns,
                                      " patterns; give one for all, or one each"),
                         {.reason = replacements == 0 ? "MISSING_FIELD" : "LENGTH_MISMATCH",
                          .field = "replace.replacements"});
}

absl::StatusOr<StepPtr> MakeReplace(std::shared_ptr<const Matcher> matcher,
                                    absl::Span<const Replacement> replacements) {
  WS_RETURN_IF_ERROR(CheckReplacementCount(std::ssize(replacements), matcher->pattern_count()));
  return std::make_shared<ReplaceStep>(std::move(matcher), replacements);
}

}  // namespace warpstring
