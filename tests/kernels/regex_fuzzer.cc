// The libFuzzer target of scripts/fuzz.

#include "tests/kernels/regex_fuzzer.h"

#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "kernels/regex/regex_set.h"
#include "tests/kernels/re2_reference.h"
#include "tests/support/emulated_backend.h"

namespace warpstring {
namespace {

bool Agrees(const Operation& operation, const Input& input, const Columns& expected) {
  Budget budget(kMaxBufferBytes);
  ReplyQuota quota(kMaxBufferBytes, budget);
  Piece piece = {.input = input, .quota = &quota};
  Piece* const batch[] = {&piece};
  StageTimes times;
  if (!MakeEmulatedBackend()->Run(0, operation, batch, times).ok()) return false;
  if (piece.outcome.fallback_reason == nullptr && piece.outcome.columns != expected) return false;
  piece.Reset();
  operation.RunCpu(piece);
  return piece.outcome.status.ok() && piece.outcome.columns == expected;
}

}  // namespace

FuzzVerdict JudgeFuzzInput(std::string_view input) {
  if (input.empty()) return FuzzVerdict::kRefused;
  const auto flag = [&](int bit) { return (input[0] >> bit & 1) != 0; };
  const RegexOptions options = {
      .ignore_case = flag(0), .whole_word = flag(1) && flag(2), .binary = flag(3)};
  std::vector<std::string> rows = absl::StrSplit(std::string(input.substr(1)), '\1');
  const auto end_of_regexes = rows.begin() + (flag(4) && rows.size() > 2 ? 2 : 1);
  const std::vector<std::string> regexes(rows.begin(), end_of_regexes);
  rows.erase(rows.begin(), end_of_regexes);

  const auto set = RegexSet::Compile(std::vector<std::string_view>(regexes.begin(), regexes.end()),
                                     options, {.dfa_effort = flag(5) ? 0 : 1'000'000});
  if (!set.ok()) return FuzzVerdict::kRefused;
  const Re2Reference re2(regexes, options, rows);
  if (!re2.ok()) return FuzzVerdict::kRefused;  // Joined, two may have groups of one name.
  std::vector<const std::string*> strings;
  strings.reserve(rows.size());
  for (const std::string& row : rows) strings.push_back(&row);
  for (const Report report : {Report::kMatches, Report::kRowPatterns, Report::kFirstPattern}) {
    if (!Agrees(*MakePipeline({}, MakeRegexSearch(*set, report)), Input::FromStrings(strings),
                re2.Expected(report))) {
      return FuzzVerdict::kDiffers;
    }
  }
  const StagePtr groups = MakeRegexSearch(*set, Report::kMatches, PositionUnit::kBytes, true);
  return Agrees(*MakePipeline({}, groups), Input::FromStrings(strings),
                re2.ExpectedWithGroups(Report::kMatches))
             ? FuzzVerdict::kAgrees
             : FuzzVerdict::kDiffers;
}

}  // namespace warpstring

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using warpstring::FuzzVerdict;
  if (warpstring::JudgeFuzzInput({reinterpret_cast<const char*>(data), size}) ==
      FuzzVerdict::kDiffers) {
    std::abort();
  }
  return 0;
}
