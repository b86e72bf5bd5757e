#include "kernels/distance/distance.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "kernels/core/error.h"
#include "kernels/distance/host_nearest.h"
#include "tests/kernels/harness.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

using Letters = std::vector<std::string>;

const Letters kPlainLetters = {"a", "b", "c", std::string(1, '\0')};
// Some differ in only one group of seven bits, and the fragments join into valid characters,
// surrogates and overlong forms by chance.
const Letters kMixedLetters = {"a",    "i",          "é",    "ũ",    "è",    "\u40e9",
                               "😀",   "\U0002f600", "\xc3", "\xa9", "\xed", "\xb2",
                               "\x80", "\xe0",       "\xf4", "\x90", "\xff"};

bool ShortDistanceTests() { return std::getenv("WARPSTRING_SHORT_TESTS") != nullptr; }

// By the table of well-formed sequences in the Unicode standard. A character is its own bytes.
std::vector<uint32_t> CharactersByTable(std::string_view text) {
  std::vector<uint32_t> characters;
  for (size_t at = 0; at < text.size();) {
    const auto byte = [&](size_t i) {
      return at + i < text.size() ? static_cast<uint8_t>(text[at + i]) : 0;
    };
    const int lead = byte(0);
    size_t size = lead < 0xc2 || lead > 0xf4 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    for (size_t i = 1; i < size; ++i) {
      const int low = i > 1 ? 0x80 : lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
      const int high = i > 1 ? 0xbf : lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
      if (byte(i) < low || byte(i) > high) size = 1;
    }
    uint32_t character = 0;
    for (size_t i = 0; i < size; ++i) character = character << 8 | byte(i);
    characters.push_back(character);
    at += size;
  }
  return characters;
}

uint32_t DistanceByMatrix(std::string_view left, std::string_view right) {
  const std::vector<uint32_t> a = CharactersByTable(left);
  const std::vector<uint32_t> b = CharactersByTable(right);
  std::vector<uint32_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const uint32_t character : a) {
    uint32_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const uint32_t replaced = diagonal + (character == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min(replaced, std::min(row[j], diagonal) + 1);
    }
  }
  return row.back();
}

Columns NearestByMatrix(const TestRows& rows, const TestRows& candidates,
                        const NearestOptions& options) {
  Columns columns(3);
  for (uint32_t row = 0; row < rows.size(); ++row) {
    std::vector<std::pair<uint32_t, uint32_t>> found;
    for (uint32_t candidate = 0; candidate < candidates.size(); ++candidate) {
      const uint32_t distance = DistanceByMatrix(rows[row], candidates[candidate]);
      if (distance <= static_cast<uint32_t>(options.max_distance.value_or(1 << 30))) {
        found.emplace_back(distance, candidate);
      }
    }
    std::ranges::sort(found);
    found.resize(std::min<size_t>(found.size(), options.top_k));
    for (const auto& [distance, candidate] : found) {
      AppendValue(columns[kNearestRows], row);
      AppendValue(columns[kNearestCandidates], candidate);
      AppendValue(columns[kNearestDistances], distance);
    }
  }
  return columns;
}

std::string Spell(Random& random, const Letters& letters, int64_t count) {
  std::string text;
  while (count-- > 0) text += letters[random.Bits() % letters.size()];
  return text;
}

TestRows SpellRows(Random& random, const Letters& letters, int rows, int shortest, int longest) {
  TestRows spelt(rows);
  for (std::string& row : spelt) row = Spell(random, letters, random.Between(shortest, longest));
  return spelt;
}

// The edits are made on bytes, so they may break characters.
std::string Misspell(Random& random, const Letters& letters, std::string text, int edits) {
  while (edits-- > 0) {
    const int64_t at = random.Between(0, std::ssize(text));
    const int64_t erased = random.Between(0, 2);
    text.replace(at, erased, Spell(random, letters, random.Between(0, 2)));
  }
  return text;
}

// Views rows that must outlive it.
class RowsView {
 public:
  explicit RowsView(const TestRows& rows) {
    for (const std::string& row : rows) strings_.push_back(&row);
  }
  Input input() const { return Input::FromStrings(strings_); }

 private:
  std::vector<const std::string*> strings_;
};

DistanceWork PairWork(const TestRows& left, const TestRows& right) {
  return DistanceWork::ForEditDistance(RowsView(left).input(), RowsView(right).input(), {}).value();
}

DistanceWork NearestWork(const TestRows& rows, const TestRows& candidates,
                         const NearestOptions& options) {
  return DistanceWork::ForNearest(RowsView(rows).input(), RowsView(candidates).input(), options, {})
      .value();
}

class DistanceTest : public BackendTest {
 protected:
  RunResult RunWork(const DistanceWork& work) const {
    return RunOnce(MakePipeline({}, work.stage()), work.input());
  }

  void ExpectDistances(const TestRows& left, const TestRows& right,
                       const std::vector<uint32_t>& expected) const {
    const DistanceWork work = PairWork(left, right);
    for (const int64_t weight : {kMaxBufferBytes, work.input().weight() / 3 + 1}) {
      RunResult all = {.columns = Columns(1)};
      for (const RunResult& part : RunAsOneBatch(backend(), *MakePipeline({}, work.stage()),
                                                 work.Cut(on_device(), weight))) {
        ASSERT_TRUE(part.status.ok()) << part.status;
        EXPECT_FALSE(part.fell_back);
        all.columns[0] += part.columns[kEditDistances];
        all.row_count += part.row_count;
      }
      EXPECT_TRUE(Gives(all, {ColumnOf(expected)})) << weight;
      EXPECT_EQ(all.row_count, std::ssize(left));
    }
  }

  void ExpectAsMatrix(const TestRows& left, const TestRows& right) const {
    std::vector<uint32_t> expected(left.size());
    for (size_t i = 0; i < left.size(); ++i) {
      expected[i] = DistanceByMatrix(left[i], right[i % right.size()]);
    }
    ExpectDistances(left, right, expected);
  }

  void ExpectNearest(const TestRows& rows, const TestRows& candidates,
                     const NearestOptions& options) const {
    const Columns expected = NearestByMatrix(rows, candidates, options);
    const RunResult result = RunWork(NearestWork(rows, candidates, options));
    EXPECT_TRUE(Gives(result, expected)) << options.top_k;
    EXPECT_FALSE(result.fell_back);
    if (on_device()) return;
    const Candidates prepared(
        RowTable::Copy(RowsView(candidates).input(), static_cast<int32_t>(candidates.size())));
    for (int bytes = 16; bytes < WidestVectorBytes(); bytes *= 2) {
      Budget all_replies(kMaxBufferBytes);
      ReplyQuota quota(kMaxBufferBytes, all_replies);
      Piece piece = {.quota = &quota, .outcome = {.columns = Columns(3)}};
      FindNearestOnHost(HostRows(RowsView(rows).input()), prepared, options, bytes, piece);
      EXPECT_TRUE(Gives({.columns = piece.outcome.columns}, expected)) << bytes;
    }
  }
};
WS_ON_EVERY_BACKEND(DistanceTest);

TEST_P(DistanceTest, CountsCharacters) {
  ExpectDistances({"kitten", "", "", "é", "😀a", "\xc3", "\xe9", "\xc3\xa9", "\xed\xb3\xa9", "é"},
                  {"sitting", "", "añb", "è", "a", "é", "é", "\xa9", "\xe9", "é\xa9"},
                  {3, 0, 3, 1, 1, 1, 1, 1, 3, 1});
  ExpectDistances({}, {}, {});
  ExpectDistances({}, {"a"}, {});
}

TEST_P(DistanceTest, PublishedVectors) {
  const std::optional<std::string> text = ReadTestData("vectors/edit_distance.jsonl");
  if (!text) GTEST_SKIP() << kNoTestData;
  TestRows left;
  TestRows right;
  std::vector<uint32_t> distances;
  for (const std::string& line : LinesOf(*text)) {
    const nlohmann::json entry = nlohmann::json::parse(line);
    left.push_back(FromHex(entry["a_hex"].get<std::string>()));
    right.push_back(FromHex(entry["b_hex"].get<std::string>()));
    distances.push_back(entry["distance"].get<uint32_t>());
  }
  ASSERT_FALSE(distances.empty());
  ExpectDistances(left, right, distances);
  ExpectNearest(left, right, {.top_k = 1000});
}

TEST_P(DistanceTest, EveryPairOfShortRows) {
  TestRows rows = {""};
  for (size_t i = 0; rows[i].size() < 3; ++i) {
    for (const char byte : {'a', '\xc3', '\xa9', '\xe2'}) rows.push_back(rows[i] + byte);
  }
  TestRows left;
  TestRows right;
  for (const std::string& row : rows) {
    left.insert(left.end(), rows.size(), row);
    right.insert(right.end(), rows.begin(), rows.end());
  }
  ExpectAsMatrix(left, right);
  ExpectNearest(rows, rows, {.top_k = 1000});
}

TEST_P(DistanceTest, LengthsAroundWordsAndTiles) {
  Random random(71);
  const int lengths[] = {0, 1, 32, 33, 63, 64, 65, 96, 97, 127, 128, 129, 256, 257, 513, 900};
  for (const Letters& letters : {kPlainLetters, Letters{"é", "ũ", "a", "😀"}, kMixedLetters}) {
    TestRows left;
    TestRows right;
    for (const int length : lengths) {
      for (const int other : lengths) {
        left.push_back(Spell(random, letters, length));
        right.push_back(Spell(random, letters, other));
      }
      left.push_back(Spell(random, letters, length));
      right.push_back(Misspell(random, letters, left.back(), 3));
    }
    ExpectAsMatrix(left, right);
  }
}

TEST_P(DistanceTest, LongRows) {
  Random random(72);
  const std::string row = Spell(random, kMixedLetters, ShortDistanceTests() ? 2500 : 6000);
  ExpectAsMatrix({row, "b", row, std::string(5000, 'a')},
                 {Misspell(random, kMixedLetters, row, 300), row, Spell(random, kPlainLetters, 700),
                  "b" + std::string(3000, 'a') + "b"});
}

TEST_P(DistanceTest, OneRowOnTheRight) {
  Random random(73);
  for (const int length : {0, 9, 300}) {
    const TestRows left = SpellRows(random, kMixedLetters, 40, 0, 130);
    const TestRows right = {Spell(random, kMixedLetters, length)};
    std::vector<uint32_t> expected;
    expected.reserve(left.size());
    for (const std::string& row : left) expected.push_back(DistanceByMatrix(row, right[0]));
    ExpectAlways(MakePipeline({}, PairWork(left, right).stage()), left, {ColumnOf(expected)});
  }
}

TEST_P(DistanceTest, MorePairsThanOneLaunchTakes) {
  if (ShortDistanceTests()) GTEST_SKIP();
  Random random(74);
  const int count = GetParam().starts_with("cuda") ? 600'000 : 2000;
  ExpectAsMatrix(SpellRows(random, kPlainLetters, count, 0, 4),
                 SpellRows(random, kMixedLetters, count, 0, 4));
}

TEST_P(DistanceTest, LopsidedPairLeavesTheDeviceAlone) {
  const std::string huge((1 << 20) + 1, 'a');
  const DistanceWork work = PairWork({"ab", "bab", "c"}, {"b", huge, "c"});
  const std::vector<RunResult> results =
      RunAsOneBatch(backend(), *MakePipeline({}, work.stage()), work.Cut(true, kMaxBufferBytes));
  ASSERT_EQ(results.size(), 3U);
  const uint32_t expected[] = {1, 1 << 20, 0};
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(Gives(results[i], {ColumnOf<uint32_t>({expected[i]})}));
    EXPECT_EQ(results[i].fell_back, i == 1 && on_device());
  }
  const RunResult nearest = RunWork(NearestWork({"bab"}, {huge, "b"}, {.top_k = 2}));
  EXPECT_TRUE(Gives(nearest, {ColumnOf<uint32_t>({0, 0}), ColumnOf<uint32_t>({1, 0}),
                              ColumnOf<uint32_t>({2, 1 << 20})}));
  EXPECT_EQ(nearest.fell_back, on_device());
}

TEST_P(DistanceTest, NearestOrdersByRowDistanceAndCandidate) {
  const TestRows rows = {"cat", "zzzzzzzz", ""};
  const TestRows candidates = {"cart", "dog", "cat", "cut", "cat", "a"};
  ExpectAlways(
      MakePipeline({}, NearestWork(rows, candidates, {.top_k = 3, .max_distance = 1}).stage()),
      rows,
      {ColumnOf<uint32_t>({0, 0, 0, 2}), ColumnOf<uint32_t>({2, 4, 0, 5}),
       ColumnOf<uint32_t>({0, 0, 1, 1})});
  ExpectNearest({}, candidates, {});
  ExpectNearest(rows, {}, {});
  ExpectNearest({"", ""}, {""}, {});
}

TEST_P(DistanceTest, NearestOptions) {
  Random random(75);
  const int most = std::numeric_limits<int32_t>::max();
  for (const Letters& letters : {kPlainLetters, kMixedLetters}) {
    const TestRows rows = SpellRows(random, kMixedLetters, 50, 0, 7);
    const TestRows candidates = SpellRows(random, letters, 700, 0, 9);
    for (const NearestOptions& options : std::vector<NearestOptions>{
             {1, {}}, {5, {}}, {300, {}}, {1, 0}, {7, 2}, {most, 3}, {most, most}}) {
      ExpectNearest(rows, candidates, options);
    }
  }
}

TEST_P(DistanceTest, NearestOnRowsOfEveryLength) {
  Random random(76);
  for (const Letters& letters : {kPlainLetters, kMixedLetters}) {
    TestRows rows = SpellRows(random, letters, 30, 0, 140);
    for (const int length : {32, 33, 64, 65, 128, 129, 300, 4200}) {
      rows.insert(rows.begin() + length % 30, Spell(random, letters, length));
    }
    TestRows candidates = {std::string(2048, 'a'), "", std::string(2049, 'a')};
    for (const std::string& row : rows) {
      candidates.push_back(Misspell(random, letters, row.substr(0, 2500), 4));
    }
    ExpectNearest(rows, candidates, {.top_k = 1000});
    ExpectNearest(rows, candidates, {.top_k = 2});
    ExpectNearest(rows, candidates, {.top_k = 2, .max_distance = 6});
  }
}

// Each later run of candidates beats all before it, so rounds overflow again and again.
TEST_P(DistanceTest, NearestAmongEverBetterCandidates) {
  const bool large = GetParam().starts_with("cuda") && !ShortDistanceTests();
  const uint32_t count = large ? 9000 : 30;
  const uint32_t run = large ? 3000 : 400;
  TestRows candidates;
  for (int length = 1; length <= 5; ++length)
    candidates.insert(candidates.end(), run, std::string(length, 'a'));
  Columns expected(3);
  for (uint32_t entry = 0; entry < 2 * count; ++entry) {
    AppendValue(expected[kNearestRows], entry / 2);
    AppendValue(expected[kNearestCandidates], 4 * run + entry % 2);
    AppendValue<uint32_t>(expected[kNearestDistances], 1 + entry / 2 % 3);
  }
  TestRows rows(count);
  for (uint32_t row = 0; row < count; ++row) rows[row].assign(6 + row % 3, 'a');
  EXPECT_TRUE(Gives(RunWork(NearestWork(rows, candidates, {.top_k = 2})), expected));
}

TEST_P(DistanceTest, TooLargeAReplySparesItsNeighbours) {
  const TestRows few = {"ab"};
  const TestRows many(40, "ab");
  const TestRows candidates = {"a", "b", "abc"};
  for (const DistanceWork& work :
       {NearestWork(few, candidates, {.top_k = 3}), PairWork(many, {"b"})}) {
    const auto results = RunTogether(MakePipeline({}, work.stage()), {few, many, few}, 36);
    EXPECT_EQ(ContextOf(results[1].status).reason, "RESPONSE_TOO_LARGE");
    for (const int index : {0, 2}) {
      ASSERT_TRUE(results[index].status.ok()) << results[index].status;
      EXPECT_THAT(Values<uint32_t>(results[index].columns.back()),
                  testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(1U)));
    }
  }
}

TEST(DistanceWorkTest, LimitsCountPaddedBytes) {
  const TestRows left = {"a", std::string(50, 'b')};
  const TestRows right = {std::string(40, 'c'), ""};
  const auto pairs = [&](const DistanceLimits& limits) {
    return DistanceWork::ForEditDistance(RowsView(left).input(), RowsView(right).input(), limits)
        .status();
  };
  const auto nearest = [&](const DistanceLimits& limits) {
    return DistanceWork::ForNearest(RowsView(left).input(), RowsView(right).input(), {}, limits)
        .status();
  };
  EXPECT_TRUE(pairs({32 * 40 + 50 * 32, 50 * 32}).ok());
  EXPECT_EQ(ContextOf(pairs({32 * 40 + 50 * 32 - 1, 50 * 32})).reason, "REQUEST_TOO_COSTLY");
  EXPECT_EQ(ContextOf(pairs({9999, 50 * 32 - 1})).row, 1);
  EXPECT_TRUE(nearest({82 * 72, 50 * 72}).ok());
  EXPECT_EQ(ContextOf(nearest({1, 50 * 72})).needed, 82 * 72);
  EXPECT_EQ(ContextOf(nearest({9999, 50 * 72 - 1})).reason, "ROW_TOO_COSTLY");
}

TEST(DistanceWorkTest, PiecesFollowTheWork) {
  constexpr int64_t kPiece = 256 << 10;
  const TestRows rows(160, "query");
  EXPECT_EQ(NearestWork(rows, {"a"}, {}).Cut(false, kPiece).size(), 1U);
  const std::vector<Input> parts =
      NearestWork(rows, {std::string(2 << 20, 'a')}, {}).Cut(false, kPiece);
  ASSERT_EQ(parts.size(), 10U);
  for (const Input& part : parts) EXPECT_EQ(part.CountRows(), 16);

  const TestRows long_rows(4, std::string(20'000, 'a'));
  EXPECT_EQ(PairWork(long_rows, long_rows).Cut(false, kPiece).size(), 4U);
}

}  // namespace
}  // namespace warpstring
