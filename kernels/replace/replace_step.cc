#include "kernels/replace/replace_step.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/pipeline/splice.h"

namespace warpstring {
namespace {

// Each match of every pattern gets as many groups as the highest that a replacement names.
constexpr int32_t kMaxReplacedGroup = 255;

// Turns matches into edits, and gives those to the splicer a few hundred at a time. Its methods
// return false once the piece has no room.
class MatchReplacer {
 public:
  MatchReplacer(const Recipes& recipes, const HostRows& rows, HostSplicer& splicer)
      : recipes_(recipes), rows_(rows), splicer_(splicer) {}

  // `groups` starts with the match's group 1.
  bool Replace(const HostMatch& match, const GroupSpan* groups) {
    const auto group_at = [&](int32_t number) {
      return number == 0 ? GroupSpan{match.start, match.end} : groups[number - 1];
    };
    const Recipe& recipe = recipes_.For(match.id);
    const GroupSpan old = group_at(recipe.group);
    if (old.start == GroupSpan::kAbsent) return true;
    const auto put = [&](const Insert& insert) {
      return Add({match.row, old.start, old.end, insert});
    };
    const auto append = [&](const uint8_t* bytes, int32_t size) {
      return Add({match.row, old.end, old.end, {bytes, size, 1}});
    };
    const uint8_t* text = recipes_.TextOf(recipe);
    if (recipe.kind == ReplacementKind::kText) return put({text, recipe.text_bytes, 1});

    const uint8_t* row = rows_.Row(match.row).data();
    const int32_t size = old.end - old.start;
    if (recipe.kind == ReplacementKind::kMask) {
      return put({text, recipe.text_bytes, size - ExtraBytes(row, old.start, old.end, old.end)});
    }
    if (recipe.kind == ReplacementKind::kRewrite) {
      return put({}) && recipes_.ForEachPart(recipe, row, group_at, append);
    }
    return put({text, recipe.text_bytes, 1}) &&
           append(HashDigits(recipe, {row + old.start, size}), recipe.hex_digits);
  }

  bool Flush() { return splicer_.Apply({edits_.data(), std::exchange(count_, 0)}); }

 private:
  static constexpr size_t kEditsAtATime = 256;

  bool Add(const HostEdit& edit) {
    edits_[count_++] = edit;
    return count_ < edits_.size() || Flush();
  }

  // They last as long as the next edit waits.
  const uint8_t* HashDigits(const Recipe& recipe, HostBytes bytes) {
    uint8_t digest[kMaxPseudonymDigits / 2];
    HostHmacSha256(recipes_.keys[recipe.first], bytes, digest);
    uint8_t* digits = digits_[count_];
    for (int32_t place = 0; place < recipe.hex_digits; ++place) {
      digits[place] = HexDigitOf(digest, place);
    }
    return digits;
  }

  const Recipes recipes_;
  const HostRows& rows_;
  HostSplicer& splicer_;
  std::array<HostEdit, kEditsAtATime> edits_;
  uint8_t digits_[kEditsAtATime][kMaxPseudonymDigits];
  size_t count_ = 0;
};

// Returns the highest group that any replacement names.
absl::StatusOr<int32_t> CheckNamedGroups(const Matcher& matcher,
                                         absl::Span<const Replacement> replacements) {
  int32_t highest = 0;
  int32_t named = 0;
  for (int32_t id = 0; id < matcher.pattern_count(); ++id) {
    if (id < std::ssize(replacements)) named = HighestGroup(replacements[id]);
    if (named == 0 && replacements.size() == 1) break;
    if (const int32_t groups = matcher.group_count(id); named > groups) {
      return InvalidArgument(
          absl::StrCat("the replacement names group ", named, ", but the pattern has ",
                       groups == 0 ? "none" : absl::StrCat("only ", groups)),
          {.reason = "NO_SUCH_GROUP", .field = "replace.replacements", .index = id});
    }
    if (named > kMaxReplacedGroup) {
      return LimitExceeded(
          absl::StrCat("the replacement names group ", named, ", over the limit of ",
                       kMaxReplacedGroup, "; write earlier groups as (?:...)"),
          {.reason = "GROUP_TOO_HIGH", .field = "replace.replacements", .index = id});
    }
    highest = std::max(highest, named);
  }
  return highest;
}

}  // namespace

std::string ReplaceStep::Key() const {
  const std::string matcher = matcher_->Key();
  return absl::StrCat("replace ", matcher.size(), ":", matcher, " ", book_.Key());
}

absl::Status ReplaceStep::RunCpu(HostRows& rows, const StepRun& run) const {
  HostSplicer splicer(rows, run);
  MatchReplacer replacer(book_.View(book_.table()->data()), rows, splicer);
  const auto replace = [&](absl::Span<const HostMatch> matches,
                           absl::Span<const GroupSpan> groups) {
    for (size_t m = 0; m < matches.size(); ++m) {
      if (!replacer.Replace(matches[m], groups.data() + m * groups_)) return false;
    }
    return replacer.Flush();
  };
  absl::Status status = matcher_->FindCpu(rows, run.piece(), groups_, replace);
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
  WS_RETURN_IF_ERROR(CheckReplacements(replacements));
  const absl::StatusOr<int32_t> groups = CheckNamedGroups(*matcher, replacements);
  if (!groups.ok()) return groups.status();
  return std::make_shared<ReplaceStep>(std::move(matcher), replacements, *groups);
}

}  // namespace warpstring
