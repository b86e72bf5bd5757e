#include "kernels/transform/transform.h"

#include <cctype>
#include <limits>
#include <numeric>

#include "absl/strings/escaping.h"
#include "kernels/bits/bits.h"
#include "tests/kernels/harness.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

using namespace std::string_literals;

using TransformTest = BackendTest;
WS_ON_EVERY_BACKEND(TransformTest);

template <typename Change>
TestRows EachByte(TestRows rows, Change change) {
  for (std::string& row : rows) {
    for (char& byte : row) byte = static_cast<char>(change(static_cast<uint8_t>(byte)));
  }
  return rows;
}

TEST_P(TransformTest, NamedCases) {
  const struct {
    const char* name;
    std::vector<StepPtr> steps;
    TestRows rows;
    TestRows expected;
  } cases[] = {
      {"NoRows", {MakeAddBytes(1), MakeHexEncode(), MakeHexDecode(false)}, {}, {}},
      {"OnlyEmptyRows",
       {MakeAddBytes(1), MakeHexEncode(), MakeHexDecode(false)},
       TestRows(70),
       TestRows(70)},
      {"NoSteps", {}, {"a", "", "b\0c"s}, {"a", "", "b\0c"s}},
      {"Add", {MakeAddBytes(1)}, {"string0"}, {"tusjoh1"}},
      {"AddWraps", {MakeAddBytes(2)}, {"\xff\x7f"}, {"\x01\x81"}},
      {"AddNegative", {MakeAddBytes(-257)}, {"b\0"s}, {"a\xff"}},
      {"AddLowest", {MakeAddBytes(std::numeric_limits<int32_t>::min())}, {"ab"}, {"ab"}},
      {"UpperLeavesOtherBytes",
       {MakeAsciiUpper()},
       {"`az{ stra\xc3\x9f\xe1"},
       {"`AZ{ STRA\xc3\x9f\xe1"}},
      {"LowerLeavesOtherBytes", {MakeAsciiLower()}, {"@AZ[\xc1"}, {"@az[\xc1"}},
      {"Encode", {MakeHexEncode()}, {"\x00\x9a\xff"s, "", "k"}, {"009aff", "", "6b"}},
      {"DecodeEitherCase",
       {MakeHexDecode(false)},
       {"009aFF", "", "6B"},
       {"\x00\x9a\xff"s, "", "k"}},
      {"DecodeKeepsInvalid",
       {MakeHexDecode(true)},
       {"6", "61", "6g", "6 1 ", "\xb6\xb1", "62"},
       {"6", "a", "6g", "6 1 ", "\xb6\xb1", "b"}},
      {"StepsRunInOrder", {MakeHexEncode(), MakeAsciiUpper(), MakeHexEncode()}, {"z"}, {"3741"}},
      {"LongestChain", std::vector<StepPtr>(kMaxSteps, MakeAddBytes(1)), {"!"}, {"a"}},
      {"LoneReturnIsData",
       {},
       {"a\rb", "\r", "\r\r", "a long row that ends in a return\r"},
       {"a\rb", "\r", "\r\r", "a long row that ends in a return\r"}},
  };
  for (const auto& [name, steps, rows, expected] : cases) {
    SCOPED_TRACE(name);
    ExpectAlways(Transform(steps), rows, RowsAsColumns(expected));
  }
}

TEST_P(TransformTest, ByteMapsAgreeWithPlainLoops) {
  Random random(1);
  for (const int64_t bytes : {10, 100, 5'000, 200'000}) {
    TestRows rows = random.Rows(bytes);
    if (bytes == 100) rows.push_back(EveryByte());
    const std::string table = random.Text(256);
    const auto delta = static_cast<int32_t>(random.Bits());
    ExpectAlways(Transform({MakeTranslate(table).value()}), rows,
                 RowsAsColumns(EachByte(rows, [&](uint8_t byte) { return table[byte]; })));
    ExpectAlways(
        Transform({MakeAddBytes(delta)}), rows,
        RowsAsColumns(EachByte(rows, [&](uint8_t byte) { return byte + int64_t{delta}; })));
    ExpectAlways(Transform({MakeAsciiUpper()}), rows, RowsAsColumns(EachByte(rows, toupper)));
    ExpectAlways(Transform({MakeAsciiLower()}), rows, RowsAsColumns(EachByte(rows, tolower)));
  }
}

TEST_P(TransformTest, HexAgreesWithAbseil) {
  Random random(2);
  for (const int64_t bytes : {10, 100, 5'000, 100'000}) {
    const TestRows rows = random.Rows(bytes);
    TestRows encoded;
    for (const std::string& row : rows) encoded.push_back(absl::BytesToHexString(row));
    ExpectAlways(Transform({MakeHexEncode()}), rows, RowsAsColumns(encoded));
    ExpectAlways(Transform({MakeHexDecode(false)}), encoded, RowsAsColumns(rows));

    TestRows kept = rows;
    for (size_t i = 0; i < rows.size(); i += random.Between(1, 5)) {
      encoded[i].insert(random.Between(0, std::ssize(encoded[i])), i % 2 == 0 ? "0" : "0x");
      kept[i] = encoded[i];
    }
    ExpectAlways(Transform({MakeHexDecode(true)}), encoded, RowsAsColumns(kept));
  }
}

TEST_P(TransformTest, DecodeKnowsEachByte) {
  TestRows rows;
  TestRows expected;
  for (const char byte : EveryByte()) {
    rows.push_back({byte, byte});
    expected.push_back(std::isxdigit(static_cast<uint8_t>(byte)) != 0 ? FromHex(rows.back())
                                                                      : rows.back());
  }
  ExpectAlways(Transform({MakeHexDecode(true)}), rows, RowsAsColumns(expected));
}

TEST_P(TransformTest, FindsLinesWhereverTheirEndingsFall) {
  Random random(3);
  for (int round = 0; round < 40; ++round) {
    const int64_t size = round < 30 ? random.Between(0, 300) : random.Between(70'000, 140'000);
    const std::string texts[] = {random.Text(size, "\r\n\nab\x8a\x8d"), "",
                                 random.Text(size / 2, "\r\naaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa")};
    const auto results = RunAsOneBatch(
        backend(), *Transform({}),
        {Input::FromLines(texts[0]), Input::FromLines(texts[1]), Input::FromLines(texts[2])});
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(Gives(results[i], RowsAsColumns(LinesOf(texts[i]))));
  }
}

TEST_P(TransformTest, ManyEmptyRowsBetweenTwoBytes) {
  const std::string text = "6" + std::string(1'000'000, '\n') + "61";
  TestRows expected(1'000'001);
  expected.front() = "l";
  expected.back() = "\xc2";
  EXPECT_TRUE(
      Gives(RunOnce(Transform({MakeHexDecode(true), MakeShiftBits(-1)}), Input::FromLines(text)),
            RowsAsColumns(expected)));
}

TEST_P(TransformTest, BadRowFailsOnlyItsOwnRequest) {
  const auto results = RunTogether(Transform({MakeAsciiLower(), MakeHexDecode(false)}),
                                   {{"61", "62"}, {"63", "", "6x", "7"}, {"64"}, {"6"}, {"65"}});
  EXPECT_TRUE(Gives(results[0], RowsAsColumns({"a", "b"})));
  EXPECT_TRUE(Gives(results[2], RowsAsColumns({"d"})));
  EXPECT_TRUE(Gives(results[4], RowsAsColumns({"e"})));
  EXPECT_THAT(results[1].status, FailsWith(absl::StatusCode::kInvalidArgument, "BAD_ENCODING"));
  EXPECT_EQ(ContextOf(results[1].status).row, 2);
  EXPECT_EQ(ContextOf(results[1].status).index, 1);
  EXPECT_THAT(std::string(results[1].status.message()), testing::HasSubstr("no hexadecimal digit"));
  EXPECT_EQ(ContextOf(results[3].status).row, 0);
  EXPECT_THAT(std::string(results[3].status.message()), testing::HasSubstr("odd number"));
}

TEST_P(TransformTest, ErrorNamesLowestRowEvenIfItFailsInALaterStep) {
  const RunResult result = RunOnce(Transform({MakeHexDecode(false), MakeHexDecode(false)}),
                                   TestRows{"3631", "7878", "xx"});
  EXPECT_EQ(ContextOf(result.status).row, 1);
  EXPECT_EQ(ContextOf(result.status).index, 1);
}

TEST_P(TransformTest, ReplyLimitIsExactAndSparesNeighbours) {
  // Each reply has its bytes and four for each row.
  const auto results = RunTogether(Transform({MakeHexEncode()}), {{"abc"}, {"abcd"}, {"d"}}, 10);
  EXPECT_TRUE(Gives(results[0], RowsAsColumns({"616263"})));
  EXPECT_THAT(results[1].status,
              FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  EXPECT_TRUE(Gives(results[2], RowsAsColumns({"64"})));
}

TEST(TransformRulesTest, TableHas256Bytes) {
  EXPECT_THAT(MakeTranslate(std::string(255, 'a')).status(),
              FailsWith(absl::StatusCode::kInvalidArgument, "BAD_TABLE"));
}

TEST(TransformRulesTest, GrowthIsRefusedBeforeItHappens) {
  const Input input = Input::FromLines("ab\r\ncd\n");
  EXPECT_TRUE(Transform({MakeHexEncode(), MakeHexEncode()})->CheckGrowth(input, 16).ok());
  EXPECT_TRUE(Transform({MakeAsciiUpper()})->CheckGrowth(input, 1).ok());
  const absl::Status status =
      Transform({MakeHexEncode(), MakeHexEncode(), MakeHexDecode(false)})->CheckGrowth(input, 15);
  EXPECT_THAT(status, FailsWith(absl::StatusCode::kResourceExhausted, "INTERMEDIATE_TOO_LARGE"));
  EXPECT_EQ(ContextOf(status).index, 1);
  EXPECT_EQ(ContextOf(status).needed, 16);
  EXPECT_FALSE(Transform(std::vector<StepPtr>(kMaxSteps, MakeHexEncode()))
                   ->CheckGrowth(input, kMaxBufferBytes)
                   .ok());
}

TEST(TransformRulesTest, OnlyEqualOperationsShareAKey) {
  const std::vector<std::vector<StepPtr>> chains = {{},
                                                    {MakeAddBytes(1)},
                                                    {MakeAddBytes(2)},
                                                    {MakeAddBytes(1), MakeAddBytes(1)},
                                                    {MakeHexDecode(true)},
                                                    {MakeHexDecode(false)},
                                                    {MakeShiftBits(1)},
                                                    {MakeRotateBits(1)},
                                                    {MakeMoveBits(0, 1, 1).value()},
                                                    {MakeMoveBits(1, 0, 1).value()}};
  for (size_t a = 0; a < chains.size(); ++a) {
    for (size_t b = 0; b < chains.size(); ++b) {
      EXPECT_EQ(Transform(chains[a])->key() == Transform(chains[b])->key(), a == b)
          << a << " " << b;
    }
  }
}

}  // namespace
}  // namespace warpstring
