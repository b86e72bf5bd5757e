#include "kernels/transform/encodings.h"

#include <algorithm>
#include <cctype>
#include <deque>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "kernels/pipeline/fusable_step.h"
#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

using EncodingsTest = BackendTest;
WS_ON_EVERY_BACKEND(EncodingsTest);

constexpr Base64Alphabet kUsualDigits = Base64Alphabet::kStandard;
constexpr Base64Alphabet kUrlDigits = Base64Alphabet::kUrl;

std::string PlainBase64(const std::string& row, Base64Alphabet alphabet) {
  std::string text =
      alphabet == kUrlDigits ? absl::WebSafeBase64Escape(row) : absl::Base64Escape(row);
  while (text.size() % 4 != 0) text += '=';
  return text;
}

std::string PlainPercent(const std::string& row) {
  std::string text;
  for (const char c : row) {
    const auto byte = static_cast<uint8_t>(c);
    const bool plain = std::isalnum(byte) != 0 || c == '-' || c == '.' || c == '_' || c == '~';
    text += plain ? std::string(1, c) : absl::StrFormat("%%%02X", byte);
  }
  return text;
}

std::string PlainUnpercentOrKeep(const std::string& row) {
  const auto digit = [&](size_t at) {
    return at < row.size() && std::isxdigit(static_cast<uint8_t>(row[at])) != 0;
  };
  std::string text;
  for (size_t at = 0; at < row.size(); at += row[at] == '%' ? 3 : 1) {
    if (row[at] == '%' && !(digit(at + 1) && digit(at + 2))) return row;
    text += row[at] == '%' ? FromHex(row.substr(at + 1, 2)) : row.substr(at, 1);
  }
  return text;
}

template <typename Change>
TestRows ChangeEachRow(TestRows rows, Change change) {
  for (std::string& row : rows) row = change(row);
  return rows;
}

std::vector<int64_t> EncodingTestSizes() {
  if (ShortTests()) return {3'000};
  return {10, 100, 1'000, 3'000, 60'000};
}

TEST_P(EncodingsTest, NamedCases) {
  const std::vector<StepPtr> all = {MakeBase64Encode(kUrlDigits), MakePercentEncode(),
                                    MakePercentDecode(false), MakeBase64Decode(kUrlDigits, false),
                                    MakeReverseComplement()};
  // From section 10 of RFC 4648.
  const TestRows plain = {"", "f", "fo", "foo", "foob", "fooba", "foobar"};
  const TestRows padded = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
  const TestRows bad_base64 = {
      "Z",    "Zg=",      "Zg===", "Zm8==", "Zm9v=", "Zm9v====", "=",      "==",    "====",
      "Z===", "Zg==Zg==", "Z=g=",  "Zg= ",  " Zg=",  "-_8=",     "Zm\r9v", "Zm9vY", "\xda\xe7"};
  const TestRows bad_percent = {"%", "%4", "1", "a%", "41", "%4g", "%g4", "%%41", "%41%", "% 41"};
  const struct {
    const char* name;
    std::vector<StepPtr> steps;
    TestRows rows;
    TestRows expected;
  } cases[] = {
      {"NoRows", all, {}, {}},
      {"OnlyEmptyRows", all, TestRows(70), TestRows(70)},
      {"AllInTurn", all, {"AAC", "", "g"}, {"GTT", "", "c"}},
      {"Base64", {MakeBase64Encode(kUsualDigits)}, plain, padded},
      {"FromBase64", {MakeBase64Decode(kUsualDigits, false)}, padded, plain},
      {"NoPadding", {MakeBase64Decode(kUsualDigits, false)}, {"Zg", "Zm8"}, {"f", "fo"}},
      {"SpareBits", {MakeBase64Decode(kUsualDigits, false)}, {"Zh==", "Zm9"}, {"f", "fo"}},
      {"BadBase64", {MakeBase64Decode(kUsualDigits, true)}, bad_base64, bad_base64},
      {"UrlDigits", {MakeBase64Encode(kUrlDigits)}, {"\xfb\xff"}, {"-_8="}},
      {"FromUrlDigits",
       {MakeBase64Decode(kUrlDigits, true)},
       {"-_8=", "+/8="},
       {"\xfb\xff", "+/8="}},
      {"Percent", {MakePercentEncode()}, {"a b/é~+", "%"}, {"a%20b%2F%C3%A9~%2B", "%25"}},
      {"FromPercent", {MakePercentDecode(false)}, {"a+%2f%C3%a9 é", "%2541"}, {"a+/é é", "%41"}},
      {"BadPercent", {MakePercentDecode(true)}, bad_percent, bad_percent},
      {"Complement",
       {MakeReverseComplement()},
       {"ACGTURYSWKMBDHVN", "acgturyswkmbdhvn", "A-x.\xc3\xa9*"},
       {"NBDHVKMWSRYAACGT", "nbdhvkmwsryaacgt", "*\xa9\xc3.x-T"}},
  };
  for (const auto& [name, steps, rows, expected] : cases) {
    SCOPED_TRACE(name);
    ExpectAlways(Transform(steps), rows, RowsAsColumns(expected));
  }
}

TEST_P(EncodingsTest, Base64AgreesWithAbseil) {
  Random random(62);
  for (const int64_t bytes : EncodingTestSizes()) {
    for (const Base64Alphabet alphabet : {kUsualDigits, kUrlDigits}) {
      TestRows rows = random.Rows(bytes);
      TestRows encoded =
          ChangeEachRow(rows, [&](const std::string& row) { return PlainBase64(row, alphabet); });
      ExpectAlways(Transform({MakeBase64Encode(alphabet)}), rows, RowsAsColumns(encoded));
      for (std::string& row : encoded) {
        if (random.Between(0, 1) == 0) std::erase(row, '=');
      }
      ExpectAlways(Transform({MakeBase64Decode(alphabet, false)}), encoded, RowsAsColumns(rows));
      for (size_t i = 0; i < rows.size(); i += random.Between(1, 5)) {
        rows[i] = encoded[i].insert(random.Between(0, std::ssize(encoded[i])), " ");
      }
      ExpectAlways(Transform({MakeBase64Decode(alphabet, true)}), encoded, RowsAsColumns(rows));
    }
  }
}

TEST_P(EncodingsTest, PercentAgreesWithPlainLoops) {
  Random random(63);
  for (const int64_t bytes : EncodingTestSizes()) {
    for (const std::string_view alphabet : {"", "0123456789abcdeF+%"}) {
      const TestRows rows = random.Rows(bytes, alphabet);
      const TestRows encoded = ChangeEachRow(rows, PlainPercent);
      ExpectAlways(Transform({MakePercentEncode()}), rows, RowsAsColumns(encoded));
      ExpectAlways(Transform({MakePercentDecode(false)}), encoded, RowsAsColumns(rows));
      ExpectAlways(Transform({MakePercentDecode(true)}), rows,
                   RowsAsColumns(ChangeEachRow(rows, PlainUnpercentOrKeep)));
    }
  }
}

TEST_P(EncodingsTest, KnowEachByte) {
  const auto expect = [&](const StepPtr& step, const std::string& start, const auto& reference) {
    TestRows rows;
    for (const char byte : EveryByte()) rows.push_back(start + byte + "A");
    EXPECT_TRUE(
        Gives(RunOnce(Transform({step}), rows), RowsAsColumns(ChangeEachRow(rows, reference))));
  };
  expect(MakePercentEncode(), "", PlainPercent);
  expect(MakePercentDecode(true), "%", PlainUnpercentOrKeep);
  for (const Base64Alphabet alphabet : {kUsualDigits, kUrlDigits}) {
    expect(MakeBase64Decode(alphabet, true), "", [&](const std::string& row) {
      for (const char byte : EveryByte()) {
        if (PlainBase64({byte}, alphabet) == row + "==") return std::string(1, byte);
      }
      return row;
    });
  }
}

TEST_P(EncodingsTest, BadRowFailsOnlyItsOwnRequestAndNamesItsStep) {
  const struct {
    StepPtr step;
    std::string good;
    std::string bad;
    const char* cause;
  } cases[] = {{MakeBase64Decode(kUsualDigits, false), "YQ", "YQ =", "no base64 digit"},
               {MakeBase64Decode(kUrlDigits, false), "YQ==", "Y", "length or padding"},
               {MakePercentDecode(false), "%61", "%6", "without two hexadecimal digits"}};
  for (const auto& [step, good, bad, cause] : cases) {
    const auto results = RunTogether(
        Transform({MakeAddBytes(1), MakeAddBytes(-1), step, MakeAsciiLower(), MakeAsciiUpper()}),
        {{good}, {good, "", bad, "1%"}, {good}});
    EXPECT_TRUE(Gives(results[0], RowsAsColumns({"A"})));
    EXPECT_TRUE(Gives(results[2], RowsAsColumns({"A"})));
    EXPECT_THAT(results[1].status, FailsWith(absl::StatusCode::kInvalidArgument, "BAD_ENCODING"));
    EXPECT_EQ(ContextOf(results[1].status).row, 2);
    EXPECT_EQ(ContextOf(results[1].status).index, 2);
    EXPECT_THAT(std::string(results[1].status.message()), testing::HasSubstr(cause));
  }
}

TEST_P(EncodingsTest, RoomIsCountedExactlyAndARefusalSparesNeighbours) {
  const struct {
    StepPtr step;
    TestRows expected;
  } cases[] = {{MakePercentEncode(), {"a%20", "%20b"}},
               {MakeBase64Encode(kUsualDigits), {"YSA=", "IGI="}}};
  for (const auto& [step, expected] : cases) {
    Budget replies(1000);
    ReplyQuota quota(1000, replies);
    std::deque<StepQuota> rooms;
    std::vector<Piece> pieces;
    for (const int64_t room : {7, 8, 7, 7, 8, 8, 7}) {
      pieces.push_back({.input = Input::FromLines("a \n b"),
                        .quota = &quota,
                        .step_quota = &rooms.emplace_back(room, 0)});
    }
    std::vector<Piece*> batch(pieces.size());
    std::ranges::transform(pieces, batch.begin(), [](Piece& piece) { return &piece; });
    StageTimes times;
    ASSERT_TRUE(backend().Run(0, *Transform({step}), batch, times).ok());
    for (const int p : {0, 2, 3, 6}) {
      EXPECT_THAT(pieces[p].outcome.status,
                  FailsWith(absl::StatusCode::kResourceExhausted, "INTERMEDIATE_TOO_LARGE"));
    }
    for (const int p : {1, 4, 5}) EXPECT_EQ(pieces[p].outcome.columns, RowsAsColumns(expected));
  }
}

TEST_P(EncodingsTest, FusedMapsDoWhatEachWouldInTurn) {
  Random random(64);
  const std::string table = random.Text(256);
  const std::string codes = "ACGTURYKMBVDHacgturykmbvdh";
  for (int round = 0; round < (ShortTests() ? 4 : 40); ++round) {
    const TestRows rows = random.Rows(round % 10 == 0 ? 20'000 : 500);
    TestRows expected = rows;
    std::vector<StepPtr> steps;
    const auto add = [&](StepPtr step, const auto& map) {
      steps.push_back(std::move(step));
      for (std::string& row : expected) {
        for (char& byte : row) byte = static_cast<char>(map(static_cast<uint8_t>(byte)));
      }
    };
    for (int64_t count = random.Between(2, 6); count > 0; --count) {
      const int64_t kind = random.Between(0, round % 2 == 0 ? 2 : 5);
      if (kind == 0) add(MakeAsciiUpper(), toupper);
      if (kind == 1) add(MakeAsciiLower(), tolower);
      if (kind == 2) add(MakeAddBytes(37), [](uint8_t byte) { return byte + 37; });
      if (kind == 3) add(MakeTranslate(table).value(), [&](uint8_t byte) { return table[byte]; });
      if (kind < 4) continue;
      add(MakeReverseComplement(), [&](uint8_t byte) {
        const size_t at = codes.find(static_cast<char>(byte));
        return at == std::string::npos ? static_cast<char>(byte) : "TGCAAYRMKVBHDtgcaayrmkvbhd"[at];
      });
      for (std::string& row : expected) std::ranges::reverse(row);
    }
    ExpectAlways(Transform(steps), rows, RowsAsColumns(expected));
  }
}

TEST(FuseStepsTest, NeighbouringByteMapsMakeOnePass) {
  using testing::IsNull;
  using testing::NotNull;
  const StepPtr encode = MakeHexEncode();
  const StepPtr alone = MakeAsciiLower();
  EXPECT_THAT(FuseSteps({MakeAddBytes(1), MakeReverseComplement(), MakeAsciiUpper(), encode, alone,
                         encode, MakeTranslate(EveryByte()).value(), MakeAddBytes(1)}),
              testing::ElementsAre(IsNull(), IsNull(), NotNull(), encode, alone, encode, IsNull(),
                                   NotNull()));
}

TEST(EncodingKeysTest, TellEveryStepApart) {
  std::set<std::string> keys;
  for (const StepPtr& step :
       {MakeBase64Encode(kUsualDigits), MakeBase64Encode(kUrlDigits),
        MakeBase64Decode(kUsualDigits, false), MakeBase64Decode(kUsualDigits, true),
        MakeBase64Decode(kUrlDigits, false), MakePercentEncode(), MakePercentDecode(false),
        MakePercentDecode(true), MakeReverseComplement()}) {
    EXPECT_TRUE(keys.insert(Transform({step})->key()).second);
  }
}

}  // namespace
}  // namespace warpstring
