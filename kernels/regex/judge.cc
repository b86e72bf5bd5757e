#include "kernels/regex/judge.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

// Before its own limit applies, RE2 keeps hundreds of ranges for each `\p`, and writes counted
// repeats out.
constexpr int64_t kMaxProperties = 1000;
constexpr int64_t kMaxCounts = 200'000;
constexpr int64_t kBytesPerInstruction = 2 << 10;
constexpr int64_t kLeastBytes = 128 << 10;
constexpr size_t kMaxQuotedBytes = 80;

int64_t CountProperties(std::string_view regex) {
  int64_t count = 0;
  for (size_t at = regex.find('\\'); at < regex.size() - 1; at = regex.find('\\', at + 2)) {
    count += absl::ascii_tolower(regex[at + 1]) == 'p' ? 1 : 0;
  }
  return count;
}

// Of the last number in each `{n}` or `{n,m}`.
int64_t SumCounts(std::string_view regex) {
  int64_t sum = 0;
  for (size_t open = regex.find('{'); open < regex.size(); open = regex.find('{', open + 1)) {
    const size_t close = regex.find_first_not_of("0123456789,", open + 1);
    if (close >= regex.size() || regex[close] != '}') continue;
    int64_t count = 0;
    for (size_t at = open + 1; at < close; ++at) {
      if (regex[at] != ',') {
        count = std::min<int64_t>(count * 10 + (regex[at] - '0'), 1000);
      } else if (at + 1 < close) {
        count = 0;
      }
    }
    const bool is_escape =
        regex.substr(0, open).ends_with("\\x") && !regex.substr(0, open).ends_with("\\\\x");
    sum += is_escape ? 0 : count;
  }
  return sum;
}

// What other engines have and RE2 lacks, from the fragment at which RE2 stopped.
const char* MissingFeature(const RE2& refused) {
  const std::string_view fragment = refused.error_arg();
  if (refused.error_code() == RE2::ErrorBadEscape) {
    const bool refers = fragment.size() > 1 && (absl::ascii_isdigit(fragment[1]) ||
                                                fragment[1] == 'k' || fragment[1] == 'g');
    return refers ? "back-references" : nullptr;
  }
  if (refused.error_code() != RE2::ErrorBadPerlOp &&
      refused.error_code() != RE2::ErrorBadNamedCapture) {
    return nullptr;
  }
  // Versions of RE2 quote more or less of the group.
  const auto has = [&](std::string_view opening) {
    return (fragment.starts_with(opening) || opening.starts_with(fragment)) &&
           refused.pattern().find(opening) != std::string::npos;
  };
  if (has("(?=") || has("(?!") || has("(?<=") || has("(?<!")) return "look-ahead and look-behind";
  return has("(?P=") ? "back-references" : nullptr;
}

absl::Status Explain(const RE2& refused, int64_t id) {
  const auto context = [id](const char* reason) {
    return ErrorContext{.reason = reason, .field = "patterns", .index = id};
  };
  if (refused.error_code() == RE2::ErrorPatternTooLarge) {
    return LimitExceeded(absl::StrCat("RE2 cannot compile a regex within its ", kRe2Bytes,
                                      " bytes: ", refused.error()),
                         context("PATTERN_TOO_LARGE"));
  }
  // The fragment can be the whole regex, and is cut where no character is.
  std::string reason = refused.error();
  size_t end = reason.size() - refused.error_arg().size() + kMaxQuotedBytes;
  if (end < reason.size()) {
    while ((reason[end] & 0xc0) == 0x80) --end;
    reason.replace(end, std::string::npos, "...");
  }
  if (const char* feature = MissingFeature(refused)) {
    return InvalidArgument(absl::StrCat(feature, " are not supported (RE2: ", reason, ")"),
                           context("UNSUPPORTED_PATTERN"));
  }
  return InvalidArgument(absl::StrCat("RE2 refuses a regex: ", reason), context("BAD_PATTERN"));
}

std::shared_ptr<const RE2> Compile(std::string_view source, const RegexOptions& options,
                                   int64_t max_bytes = kRe2Bytes) {
  RE2::Options settings(RE2::Quiet);
  settings.set_max_mem(max_bytes);
  settings.set_case_sensitive(!options.ignore_case);
  if (options.binary) settings.set_encoding(RE2::Options::EncodingLatin1);
  return std::make_shared<RE2>(re2::StringPiece(source.data(), source.size()), settings);
}

absl::Status CheckAtMost(int64_t count, int64_t limit, const char* what, int64_t id) {
  if (count <= limit) return absl::OkStatus();
  return LimitExceeded(
      absl::StrCat("a regex has ", count, what, ", over the limit of ", limit),
      {.reason = "PATTERN_TOO_LARGE", .field = "patterns", .index = id, .needed = count});
}

}  // namespace

Re2Program CompileWithRe2(std::string_view source, int64_t program_size,
                          const RegexOptions& options) {
  const int64_t bytes = std::clamp(program_size * kBytesPerInstruction, kLeastBytes, kRe2Bytes);
  std::shared_ptr<const RE2> program = Compile(source, options, bytes);
  if (program->ok()) return {std::move(program), bytes};
  return {Compile(source, options), kRe2Bytes};  // It was larger before RE2 had simplified it.
}

absl::StatusOr<JudgedRegex> JudgeRegex(std::string_view regex, const RegexOptions& options,
                                       int64_t id) {
  WS_RETURN_IF_ERROR(CheckAtMost(CountProperties(regex), kMaxProperties, " \\p classes", id));
  WS_RETURN_IF_ERROR(CheckAtMost(SumCounts(regex), kMaxCounts, " as the sum of its {counts}", id));
  std::shared_ptr<const RE2> program = Compile(regex, options);
  if (!program->ok()) return Explain(*program, id);
  JudgedRegex judged = {.syntax = ParseRegex(regex, options), .source = std::string(regex)};
  if (options.whole_word) {
    if (judged.syntax.non_ascii) {
      return InvalidArgument(
          "whole_word makes a regex \\b(?:...)\\b, and RE2's \\b knows only ASCII, but this regex "
          "holds other characters; use literals, or write the boundaries out",
          {.reason = "UNSUPPORTED_PATTERN", .field = "patterns", .index = id});
    }
    judged.source = "\\b(?:" + judged.source + (judged.syntax.open_quote ? "\\E)\\b" : ")\\b");
    program = Compile(judged.source, options);
    if (!program->ok()) return Explain(*program, id);
  }
  judged.program_size = program->ProgramSize();
  judged.group_names.resize(program->NumberOfCapturingGroups());
  for (const auto& [group, name] : program->CapturingGroupNames()) {
    judged.group_names[group - 1] = name;
  }
  return judged;
}

}  // namespace warpstring
