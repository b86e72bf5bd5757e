// How the CPU reads its input.

#include "kernels/pipeline/host_rows.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "kernels/bits/bits.h"
#include "kernels/hash/hash.h"
#include "kernels/hash/min_hash.h"
#include "kernels/hash/xxh3_wide.h"
#include "kernels/pipeline/host_lines.h"
#include "kernels/search/literal_set.h"
#include "kernels/text/text_steps.h"
#include "kernels/text/unicode_steps.h"
#include "kernels/transform/encodings.h"
#include "kernels/transform/transform.h"
#include "server/backend/cpu_backend.h"
#include "tests/kernels/harness.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

void ExpectLines(const std::string& text) {
  const std::vector<char> exact(text.begin(), text.end());  // So that a sanitizer sees its ends.
  EXPECT_EQ(HostRows(Input::FromLines({exact.data(), exact.size()})).TakeColumns(),
            RowsAsColumns(LinesOf(text)));
}

TEST(HostRowsTest, SplitsLinesOfAnyDensity) {
  Random random(31);
  for (const std::string& alphabet :
       TestRows{"\n", "\r\n", "ab\r\n", "\r", std::string(90, 'a') + "\n"}) {
    for (const int base : {0, LineFinder::kBlockBytes - 70, 3 * LineFinder::kBlockBytes - 70}) {
      for (int size = base; size < base + 140; ++size) ExpectLines(random.Text(size, alphabet));
    }
  }
}

TEST(HostRowsTest, LineEndingMayStraddleBlocks) {
  for (int size = 2 * LineFinder::kBlockBytes - 3; size < 2 * LineFinder::kBlockBytes + 2; ++size) {
    ExpectLines(std::string(size, 'a') + "\r\nb\r");
  }
}

TEST(HostHashTest, LinesAreChargedExactlyAsTheyAreFound) {
  constexpr int64_t kLines = 30'000;
  const auto backend = MakeCpuBackend({});
  const auto hash = MakePipeline({}, MakeRowHash(HashAlgorithm::kXxh3, 0).value());
  const std::string text(kLines, '\n');
  const auto run = [&](int64_t limit) {
    return RunAsOneBatch(*backend, *hash, {Input::FromLines(text)}, kMaxBufferBytes, limit).front();
  };
  EXPECT_TRUE(
      Gives(run(8 * kLines), {ColumnOf(std::vector<uint64_t>(kLines, XXH3_64bits("", 0)))}));
  for (const int64_t limit : {int64_t{8}, 8 * kLines - 1}) {
    EXPECT_THAT(run(limit).status,
                FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  }
}

#ifdef __x86_64__
// The product uses only the widest that the CPU has.
TEST(HostHashTest, EveryVectorWidthAgreesWithXxHash) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "the CPU has no AVX2";
  const std::string text = Random(32).Text(2'200);
  constexpr uint64_t kSeed = 0x123456789abcdef;
  uint8_t secret[XXH3_SECRET_DEFAULT_SIZE];
  XXH3_generateSecret_fromSeed(secret, kSeed);
  for (size_t size = XXH3_MIDSIZE_MAX + 1; size <= text.size(); ++size) {
    for (const auto hash : {LongXxh3Avx2, LongXxh3Avx512}) {
      if (hash == LongXxh3Avx512 && !__builtin_cpu_supports("avx512f")) continue;
      ASSERT_EQ(hash(text.data(), size, secret), XXH3_64bits_withSeed(text.data(), size, kSeed));
      ASSERT_EQ(hash(text.data(), size, nullptr), XXH3_64bits(text.data(), size));
    }
  }
}
#endif

// Overwrites a buffer again and again, as a client may do to its shared memory.
class Scribbler {
 public:
  explicit Scribbler(std::vector<char>& buffer)
      : thread_([this, &buffer](const std::stop_token& stop) {
          Random random(33);
          TestRows texts;
          for (const char* alphabet :
               {"\n", "a", "\r\n", "a\u0301\u0316Σ", "ab", "\r", "ab0\n\r\xff\u212a", ""}) {
            texts.push_back(random.Text(std::ssize(buffer), alphabet));
          }
          texts.push_back(WholeCharacters(buffer.size(), random));
          while (!stop.stop_requested()) Write(texts[passes_++ % texts.size()], buffer.data());
        }) {}

  int64_t passes() const { return passes_; }

 private:
  // Ones that grow, shrink, compose, reorder or are whitespace, which loose bytes seldom make.
  static std::string WholeCharacters(size_t bytes, Random& random) {
    constexpr std::string_view kCharacters[] = {"a",      "\u0301", "\u0316", "\u0390",    "\u03a3",
                                                "\u0130", "\u1100", "\u1161", "\u11a8",    "\u212a",
                                                "\u3000", "\uac01", "\ufdfa", "\U00010400"};
    std::string text;
    while (text.size() < bytes) text += kCharacters[random.Between(0, std::ssize(kCharacters) - 1)];
    text.resize(bytes);
    return text;
  }

  // The race is the point.
  [[gnu::no_sanitize("thread")]] static void Write(const std::string& text, volatile char* buffer) {
    for (size_t i = 0; i < text.size(); ++i) buffer[i] = text[i];
  }

  std::atomic<int64_t> passes_ = 0;
  std::jthread thread_;
};

void ExpectOffsets(const Column& column, int64_t rows, size_t end) {
  const auto offsets = Values<int32_t>(column);
  ASSERT_EQ(std::ssize(offsets), rows + 1);
  EXPECT_EQ(offsets.front(), 0);
  EXPECT_TRUE(std::ranges::is_sorted(offsets));
  EXPECT_EQ(offsets.back(), end);
}

// The answers mean nothing, but must be well formed, and a sanitizer must see no stray access.
TEST(RewrittenInputTest, EveryOperationStaysInBounds) {
  constexpr int32_t kRowBytes = 300;
  std::vector<char> buffer(40 * kRowBytes);
  const std::string_view data(buffer.data(), buffer.size());
  const Column offsets = ColumnOf<int32_t>({0, 2, 2, 700, 701, 40 * kRowBytes});
  const Input inputs[] = {Input::FromLines(data), Input::FromFixed(data, kRowBytes).value(),
                          Input::FromOffsets(data, offsets).value()};
  const auto backend = MakeCpuBackend({});
  const Scribbler scribbler(buffer);

  const auto check = [&](const std::vector<StepPtr>& steps, const StagePtr& stage, auto expect) {
    const auto operation = MakePipeline(steps, stage);
    for (const Input& input : inputs) {
      // Where the two threads share a core, this waits for the other's turn.
      const int64_t until = scribbler.passes() + 9;
      for (int round = 0; round < 8 || scribbler.passes() < until; ++round) {
        const RunResult result = RunAsOneBatch(*backend, *operation, {input}, 5'000).front();
        if (result.status.ok()) {
          expect(result);
        } else {
          EXPECT_THAT(
              result.status,
              testing::AnyOf(FailsWith(absl::StatusCode::kInvalidArgument, "BAD_ENCODING"),
                             FailsWith(absl::StatusCode::kOutOfRange, "BITS_OUT_OF_RANGE")));
        }
      }
    }
  };

  const std::vector<std::vector<StepPtr>> step_lists = {
      {},
      {MakeAsciiUpper()},
      {MakeTranslate(std::string(256, 'x')).value()},
      {MakeHexEncode()},
      {MakeHexDecode(false)},
      {MakeHexDecode(true)},
      {MakeBase64Encode(Base64Alphabet::kStandard)},
      {MakeBase64Decode(Base64Alphabet::kStandard, true)},
      {MakePercentEncode()},
      {MakePercentDecode(true)},
      {MakeReverseComplement()},
      {MakeTrim()},
      {MakeCollapseWhitespace()},
      {MakeSlice(9, -9)},
      {MakeReverse()},
      {MakeUnicodeLower()},
      {MakeUnicodeUpper()},
      {MakeCasefold()},
      {MakeNormalize(NormalForm::kNfc)},
      {MakeNormalize(NormalForm::kNfd)},
      {MakeNormalize(NormalForm::kNfkc)},
      {MakeNormalize(NormalForm::kNfkd)},
      {MakeStripAccents()},
      {MakeShiftBits(11)},
      {MakeRotateBits(-3)},
      {MakeMoveBits(1, 5, 2).value()}};
  for (const auto& steps : step_lists) {
    check(steps, MakeRowsOutput(), [](const RunResult& result) {
      ExpectOffsets(result.columns[kTransformOffsets], result.row_count,
                    result.columns[kTransformData].size());
    });
  }
  for (const auto algorithm : {HashAlgorithm::kXxh3, HashAlgorithm::kXxh64, HashAlgorithm::kMurmur3,
                               HashAlgorithm::kSparkMurmur3}) {
    check({}, MakeRowHash(algorithm, 1).value(), [](const RunResult& result) {
      EXPECT_EQ(std::ssize(result.columns[kHashValues]), 8 * result.row_count);
    });
  }
  for (const auto& stage :
       {MakePolynomialWindows(3, 257, 101), MakeDnaWindows(3, 0, {.minimizer_span = 4})}) {
    check({}, stage.value(), [](const RunResult& result) {
      ExpectOffsets(result.columns[kWindowRowOffsets], result.row_count,
                    result.columns[kWindowValues].size() / 8);
    });
  }
  for (const bool words : {false, true}) {
    check({}, MakeMinHash({.shingle_size = 2, .hash_count = 3, .words = words}).value(),
          [](const RunResult& result) {
            EXPECT_EQ(std::ssize(result.columns[kMinHashValues]), 12 * result.row_count);
          });
  }

  const std::vector<std::string_view> literals = {"aaaa", "ab", "ba", "\r\r\r", "0\xff"};
  const auto expect_inside_rows = [&](const RunResult& result) {
    const auto starts = Values<uint32_t>(result.columns[kSearchStarts]);
    const auto ends = Values<uint32_t>(result.columns[kSearchEnds]);
    ASSERT_EQ(starts.size(), ends.size());
    for (size_t i = 0; i < starts.size(); ++i)
      ASSERT_TRUE(starts[i] < ends[i] && ends[i] <= data.size());
    for (const uint32_t row : Values<uint32_t>(result.columns[kSearchRows]))
      ASSERT_LT(row, result.row_count);
    for (const uint32_t id : Values<uint32_t>(result.columns[kSearchPatternIds]))
      ASSERT_LT(id, literals.size());
  };
  for (const MatchKind kind : {MatchKind::kLeftmostLongest, MatchKind::kOverlapping}) {
    for (const int64_t dense_bytes : {int64_t{0}, LiteralSet::kDefaultDenseBytes}) {
      const auto set = std::make_shared<LiteralSet>(literals, kind, dense_bytes);
      for (const Report report :
           {Report::kMatches, Report::kRows, Report::kRowPatterns, Report::kFirstPattern,
            Report::kRowCounts, Report::kPatternCounts}) {
        check({}, MakeLiteralSearch(set, report), expect_inside_rows);
      }
    }
    for (const bool ignore_case : {false, true}) {
      const auto set = CompileLiterals({"a", "ab", "k"}, {kind, ignore_case, true}).value();
      check({}, MakeLiteralSearch(set, Report::kMatches), expect_inside_rows);
      check({}, MakeLiteralSearch(set, Report::kMatches, PositionUnit::kUtf16),
            [&](const RunResult& result) {
              for (const uint32_t end : Values<uint32_t>(result.columns[kSearchEnds]))
                ASSERT_LE(end, data.size());
            });
    }
  }
}

}  // namespace
}  // namespace warpstring
