#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "kernels/hash/hash.h"
#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/kernels/murmur_reference.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

using WindowSelectTest = BackendTest;
WS_ON_EVERY_BACKEND(WindowSelectTest);

struct SelectedWindows {
  int32_t window;
  WindowSelection selection = {};
  uint64_t modulus = 0;  // 0 for dna.
  uint32_t seed = kDefaultDnaSeed;

  OperationPtr Make(const std::vector<StepPtr>& steps = {}) const {
    return MakePipeline(steps,
                        (modulus == 0 ? MakeDnaWindows(window, seed, selection)
                                      : MakePolynomialWindows(window, seed, modulus, selection))
                            .value());
  }

  std::optional<uint64_t> HashOf(std::string text) const {
    if (modulus != 0) {
      __uint128_t value = 0;
      for (const char byte : text) value = (value * seed + static_cast<uint8_t>(byte)) % modulus;
      return static_cast<uint64_t>(value);
    }
    absl::AsciiStrToUpper(&text);
    if (text.find_first_not_of("ACGT") != std::string::npos) return std::nullopt;
    std::string other(text.rbegin(), text.rend());
    for (char& base : other) base = "TGCA"[std::string_view("ACGT").find(base)];
    return PlainMurmur3x128(std::min(text, other), seed)[0];
  }

  // Looks at each run whole.
  Columns Reference(const TestRows& rows) const {
    const size_t span = selection.minimizer_span.value_or(1);
    const double most = 0x1p64 / static_cast<double>(selection.scaled.value_or(1));
    Columns columns = {ColumnOf<uint32_t>({0}), "", ""};
    for (const std::string& row : rows) {
      std::vector<uint64_t> stretch;
      for (size_t at = 0; at <= row.size(); ++at) {
        const auto value =
            at + window <= row.size() ? HashOf(row.substr(at, window)) : std::nullopt;
        if (value) stretch.push_back(*value);
        if (value || stretch.empty()) continue;
        const size_t run = std::min(span, stretch.size());
        std::set<size_t> kept;
        for (size_t first = 0; first + run <= stretch.size(); ++first) {
          kept.insert(std::min_element(&stretch[first], &stretch[first] + run) - stretch.data());
        }
        for (const size_t index : kept) {
          if (most < 0x1p64 && stretch[index] > static_cast<uint64_t>(most)) continue;
          AppendValue<uint32_t>(columns[kWindowPositions], at - stretch.size() + index);
          AppendValue(columns[kWindowValues], stretch[index]);
        }
        stretch.clear();
      }
      AppendValue<uint32_t>(columns[kWindowRowOffsets], columns[kWindowValues].size() / 8);
    }
    return columns;
  }
};

// Bases in both cases, and about one other byte in `one_in`.
std::string RandomBases(Random& random, int64_t size, int64_t one_in) {
  std::string text = random.Text(size, "ACGTACGTacgt");
  for (char& byte : text) {
    if (random.Between(1, one_in) == 1) byte = static_cast<char>(random.Bits());
  }
  return text;
}

TEST_P(WindowSelectTest, BothStrandsGiveSourmashsHash) {
  constexpr uint64_t kHash = 12415348535738636339U;
  ExpectAlways(SelectedWindows{4}.Make(), {"ATGC", "NgcatN", "ATG", "ATUC"},
               {ColumnOf<uint32_t>({0, 1, 2, 2, 2}), ColumnOf<uint32_t>({0, 1}),
                ColumnOf<uint64_t>({kHash, kHash})});
}

TEST_P(WindowSelectTest, TiesGoLeftAndAShortRowIsOneRun) {
  ExpectAlways(SelectedWindows{1, {.minimizer_span = 3}, 1000}.Make(), {"cbbbda", "ba", ""},
               {ColumnOf<uint32_t>({0, 3, 4, 4}), ColumnOf<uint32_t>({1, 2, 5, 1}),
                ColumnOf<uint64_t>({'b', 'b', 'a', 'a'})});
}

TEST_P(WindowSelectTest, ScaledKeepsItsBound) {
  const SelectedWindows windows = {1, {.scaled = int64_t{1} << 58}, 1000};
  ExpectAlways(
      windows.Make(), {"\x3f\x41\x40"},
      {ColumnOf<uint32_t>({0, 2}), ColumnOf<uint32_t>({0, 2}), ColumnOf<uint64_t>({63, 64})});
}

TEST_P(WindowSelectTest, NothingToKeep) {
  for (const SelectedWindows& windows :
       {SelectedWindows{3}, {3, {.minimizer_span = 100}}, {0x7fffffff, {.scaled = 2}, 7}}) {
    for (const TestRows& rows :
         {TestRows(), TestRows(3), TestRows{"ACNGT", std::string(64, 'N')}}) {
      ExpectAlways(windows.Make(), rows, {Column(4 * (rows.size() + 1), 0), "", ""});
    }
  }
}

TEST_P(WindowSelectTest, KmersOfEverySize) {
  Random random(21);
  std::vector<int32_t> sizes = {95, 96, 97, 256, kMaxDnaWindowBytes};
  for (int32_t size = 1; size <= 66; size += ShortTests() ? 13 : 1) sizes.push_back(size);
  for (const int32_t size : sizes) {
    std::string palindromes;
    for (int i = 0; i < size + 3; ++i) palindromes += "AT";
    const TestRows rows = {RandomBases(random, 300 + 6 * size, 3 * size), EveryByte(),
                           palindromes + "C" + palindromes, random.Text(size, "ACGT"),
                           random.Text(size - 1, "ACGT")};
    const SelectedWindows windows = {.window = size, .seed = static_cast<uint32_t>(random.Bits())};
    EXPECT_TRUE(Gives(RunOnce(windows.Make(), rows), windows.Reference(rows))) << size;
  }
}

TEST_P(WindowSelectTest, MinimizersOfEverySpan) {
  Random random(22);
  std::string rising = EveryByte() + EveryByte();
  std::ranges::sort(rising, {}, [](char byte) { return static_cast<uint8_t>(byte); });
  for (const int32_t span : {1,  2,  3,  4,  5,  6,   11,  31,  32,  33,   34,
                             63, 64, 65, 66, 97, 129, 256, 257, 300, 1030, 0x7fffffff}) {
    if (ShortTests() && span % 3 != 0) continue;
    TestRows rows = random.Rows(1500, "ACGT");
    rows.insert(rows.end(),
                {RandomBases(random, 2500, 150), RandomBases(random, 4500, 3000),
                 std::string(400, 'A'), rising, std::string(rising.rbegin(), rising.rend())});
    for (int more = -1; span < 2000 && more < 2; ++more)
      rows.push_back(random.Text(span + more, "AC"));
    const WindowSelection selection = {.minimizer_span = span};
    // Short windows and a small modulus make many ties.
    for (const SelectedWindows& windows : {SelectedWindows{1, selection},
                                           {3, selection},
                                           {21, selection},
                                           {1, selection, 1000},
                                           {4, selection, 7},
                                           {9, selection, kDefaultPolynomialModulus}}) {
      EXPECT_TRUE(Gives(RunOnce(windows.Make(), rows), windows.Reference(rows)))
          << span << " " << windows.window << " " << windows.modulus;
    }
  }
}

TEST_P(WindowSelectTest, EveryForm) {
  Random random(23);
  for (const uint64_t modulus : {uint64_t{0}, (uint64_t{1} << 63) - 25}) {
    for (const WindowSelection& selection : {WindowSelection{},
                                             {.scaled = 1},
                                             {.scaled = 3},
                                             {.scaled = 100},
                                             {.minimizer_span = 5},
                                             {.minimizer_span = 40}}) {
      const SelectedWindows windows = {13, selection, modulus};
      TestRows rows = random.Rows(2000, "ACGTACGTACGTACGTACGTacgtacgtacgtN");
      rows.push_back(RandomBases(random, 4200, 500));
      ExpectAlways(windows.Make(), rows, windows.Reference(rows));
    }
  }
}

TEST_P(WindowSelectTest, RealDna) {
  const auto file = ReadTestData("corpus/dna/MT-human.fa");
  if (!file) GTEST_SKIP() << kNoTestData;
  TestRows rows(1);
  for (const std::string& line : LinesOf(*file)) rows[0] += line.starts_with('>') ? "" : line;
  for (const SelectedWindows& windows :
       {SelectedWindows{21, {.minimizer_span = 11}}, {31, {.scaled = 1000}}}) {
    const Columns expected = windows.Reference(rows);
    EXPECT_FALSE(expected[kWindowValues].empty());
    EXPECT_TRUE(Gives(RunOnce(windows.Make(), rows), expected));
  }
}

TEST_P(WindowSelectTest, OnlyKeptWindowsAreCharged) {
  const SelectedWindows windows = {2, {.minimizer_span = 1000}};
  const std::string hex = std::string(800, '4') + "41434754";
  const auto results = RunTogether(windows.Make({MakeHexDecode(false)}),
                                   {{hex, hex, hex}, {hex}, {"x"}, {"4141", hex}}, 32);
  const std::string row = std::string(400, 'D') + "ACGT";
  EXPECT_THAT(results[0].status,
              FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  EXPECT_TRUE(Gives(results[1], windows.Reference({row})));
  EXPECT_THAT(results[2].status, FailsWith(absl::StatusCode::kInvalidArgument, "BAD_ENCODING"));
  EXPECT_TRUE(Gives(results[3], windows.Reference({"AA", row})));
}

TEST_P(WindowSelectTest, RowThatCostsTooMuchIsNamed) {
  if (ShortTests()) GTEST_SKIP() << "too long for a sanitizer";
  const SelectedWindows windows = {kMaxDnaWindowBytes};
  const TestRows small = {std::string(kMaxDnaWindowBytes, 'C')};
  const auto results =
      RunTogether(windows.Make(),
                  {small, {"A", std::string(kMaxDnaRowWork / kMaxDnaWindowBytes + 1, 'A')}, small});
  EXPECT_THAT(results[1].status,
              FailsWith(absl::StatusCode::kResourceExhausted, "HASH_TOO_COSTLY"));
  EXPECT_EQ(ContextOf(results[1].status).row, 1);
  for (const int neighbour : {0, 2})
    EXPECT_TRUE(Gives(results[neighbour], windows.Reference(small)));
}

TEST(WindowSelectRulesTest, RefusesBadParameters) {
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  EXPECT_THAT(MakeDnaWindows(0, 1).status(), FailsWith(kInvalid, "BAD_WINDOW"));
  EXPECT_THAT(MakeDnaWindows(kMaxDnaWindowBytes + 1, 1).status(),
              FailsWith(absl::StatusCode::kResourceExhausted, "WINDOW_TOO_LARGE"));
  for (const WindowSelection& selection : {WindowSelection{.minimizer_span = 0},
                                           {.minimizer_span = -1},
                                           {.scaled = 0},
                                           {.scaled = -5},
                                           {2, 2}}) {
    EXPECT_THAT(MakeDnaWindows(3, 1, selection).status(), FailsWith(kInvalid, "BAD_SELECTION"));
    EXPECT_THAT(MakePolynomialWindows(3, 2, 5, selection).status(),
                FailsWith(kInvalid, "BAD_SELECTION"));
  }
}

TEST(WindowSelectRulesTest, EveryParameterIsInTheKey) {
  std::set<std::string> keys;
  for (const uint64_t modulus : {0, 101}) {
    for (const SelectedWindows& windows : {SelectedWindows{3, {}, modulus},
                                           {4, {}, modulus},
                                           {3, {}, modulus, 1},
                                           {3, {.minimizer_span = 2}, modulus},
                                           {3, {.scaled = 2}, modulus}}) {
      EXPECT_TRUE(keys.insert(windows.Make()->key()).second);
    }
  }
}

}  // namespace
}  // namespace warpstring
