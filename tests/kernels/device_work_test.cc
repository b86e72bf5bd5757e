// Counts what the device code asks of a GPU, on input that is chosen to make it ask for a lot.

#include "kernels/bits/bits.h"
#include "kernels/hash/hash.h"
#include "kernels/hash/min_hash.h"
#include "kernels/regex/regex.h"
#include "kernels/replace/replace.h"
#include "kernels/search/search.h"
#include "kernels/text/text_steps.h"
#include "kernels/text/unicode_steps.h"
#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/support/emulated_backend.h"

namespace warpstring {
namespace {

EmulatedUsage UsageOf(const Operation& operation, const std::string& lines) {
  EmulatedUsage usage;
  const RunResult result =
      RunAsOneBatch(*MakeCountingBackend(usage), operation, {Input::FromLines(lines)}).front();
  EXPECT_EQ(result.status, absl::OkStatus());
  return usage;
}

std::string FilledWith(std::string_view unit, size_t bytes) {
  std::string text;
  while (text.size() < bytes) text += unit;
  return text;
}

std::vector<OperationPtr> OneOfEachFamily() {
  const std::vector<std::string_view> runs = {"a", "aa", "aaa"};
  const std::vector<std::string_view> regexes = {"a{3}b|a", "x*"};
  std::vector<OperationPtr> operations = {
      Transform({MakeTrim(), MakeCollapseWhitespace(), MakeReverse(), MakeRotateBits(3)}),
      Transform({MakeNormalize(NormalForm::kNfkc), MakeUnicodeLower()}),
      Transform(
          {MakeReplace(MakeLiteralMatcher(CompileLiterals(runs, MatchKind::kLeftmostFirst).value()),
                       {{.bytes = "aa"}})
               .value()}),
      MakePipeline({}, MakeRowHash(HashAlgorithm::kXxh3, 0).value()),
      MakePipeline({}, MakePolynomialWindows(300, 3, 101, {.minimizer_span = 1000}).value()),
      MakePipeline({}, MakeDnaWindows(21, 0, {.scaled = 2}).value()),
      MakePipeline({}, MakeMinHash({.hash_count = 8}).value()),
      MakePipeline({}, MakeMinHash({.hash_count = 8, .words = true, .band_size = 4}).value())};
  for (int number = 0; number <= static_cast<int>(Report::kPatternCounts); ++number) {
    const auto report = static_cast<Report>(number);
    operations.push_back(MakePipeline(
        {}, MakeLiteralSearch(CompileLiterals(runs, MatchKind::kOverlapping).value(), report)));
    operations.push_back(
        MakePipeline({}, MakeRegexSearch(CompileRegexes(regexes, {}).value(), report)));
  }
  return operations;
}

TEST(DeviceWorkTest, MemoryAndLaunchesGrowNoFasterThanTheInput) {
  constexpr size_t kSmallBytes = 2000;
  constexpr int kFactor = 8;
  // Quadratic growth would be 64. Buffers that double may be up to twice as large as they must.
  constexpr int kMostGrowth = 2 * kFactor;
  for (const OperationPtr& operation : OneOfEachFamily()) {
    for (const std::string_view unit : {"\n", "a", "a\n", "a ", "\u0301\u0316"}) {
      SCOPED_TRACE(testing::PrintToString(std::pair(operation->key(), unit)));
      const EmulatedUsage small = UsageOf(*operation, FilledWith(unit, kSmallBytes));
      const EmulatedUsage large = UsageOf(*operation, FilledWith(unit, kFactor * kSmallBytes));
      EXPECT_LE(large.allocated_bytes, kMostGrowth * small.allocated_bytes);
      EXPECT_LE(large.launches, kMostGrowth * small.launches);
    }
  }
}

// The driver would block on a full queue, where no watchdog looks.
TEST(DeviceWorkTest, LongWorkWaitsBeforeItFillsTheDriversQueue) {
  const EmulatedUsage usage =
      UsageOf(*MakePipeline({}, MakeMinHash({.hash_count = 4096}).value()), std::string(300, '\n'));
  EXPECT_GT(usage.launches, 500);
  EXPECT_LE(usage.most_launches_in_a_wait, 128);
}

TEST(DeviceWorkTest, ShinglesOfLongWordsTakeMoreLaunchesThanAsManyShortOnes) {
  const auto operation =
      MakePipeline({}, MakeMinHash({.shingle_size = 64, .hash_count = 1, .words = true}).value());
  constexpr size_t kWords = 200;
  const EmulatedUsage of_short = UsageOf(*operation, FilledWith("a ", 2 * kWords));
  const EmulatedUsage of_long =
      UsageOf(*operation, FilledWith(std::string(99, 'a') + " ", 100 * kWords));
  EXPECT_GT(of_long.launches, of_short.launches + 50);
}

}  // namespace
}  // namespace warpstring
