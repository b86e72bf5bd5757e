#include "kernels/hash/min_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "kernels/hash/min_hash_loops.h"
#include "kernels/hash/row_hash.h"
#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/kernels/murmur_reference.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

using MinHashTest = BackendTest;
WS_ON_EVERY_BACKEND(MinHashTest);

OperationPtr MinHashOf(const MinHashOptions& options, const std::vector<StepPtr>& steps = {}) {
  return MakePipeline(steps, MakeMinHash(options).value());
}

// After the table of well-formed sequences in the Unicode standard.
TestRows ShingleCharacters(const std::string& row) {
  TestRows characters;
  for (size_t at = 0; at < row.size(); at += characters.back().size()) {
    const auto lead = static_cast<uint8_t>(row[at]);
    size_t size = lead < 0xc2 || lead > 0xf4 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    for (size_t i = 1; i < size; ++i) {
      const int low = i == 1 && lead == 0xe0 ? 0xa0 : i == 1 && lead == 0xf0 ? 0x90 : 0x80;
      const int high = i == 1 && lead == 0xed ? 0x9f : i == 1 && lead == 0xf4 ? 0x8f : 0xbf;
      const int byte = at + i < row.size() ? static_cast<uint8_t>(row[at + i]) : 0;
      if (byte < low || byte > high) size = 1;
    }
    characters.push_back(row.substr(at, size));
  }
  return characters;
}

// The characters for which Python's isspace() holds.
TestRows ShingleSpaces() {
  return ShingleCharacters(
      "\t\n\v\f\r\x1c\x1d\x1e\x1f \xc2\x85\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006"
      "\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000");
}

TestRows ShingleWords(const std::string& row) {
  static const TestRows kSpaces = ShingleSpaces();
  TestRows words(1);
  for (const std::string& character : ShingleCharacters(row)) {
    if (std::ranges::find(kSpaces, character) == kSpaces.end()) {
      words.back() += character;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

// For options with their shingle_size, a and b.
Columns PlainMinHash(const MinHashOptions& options, const TestRows& rows) {
  Column column;
  for (const std::string& row : rows) {
    const TestRows units = options.words ? ShingleWords(row) : ShingleCharacters(row);
    const size_t size = std::min<size_t>(options.shingle_size, units.size());
    std::vector<uint32_t> signature(options.a.size(), units.empty() ? 0 : ~0U);
    for (size_t first = 0; size > 0 && first + size <= units.size(); ++first) {
      std::string shingle = units[first];
      for (size_t i = 1; i < size; ++i)
        shingle.append(options.words ? " " : "").append(units[first + i]);
      const uint32_t hash = std::max(PlainMurmur3(shingle, options.seed), 1U);
      for (size_t j = 0; j < signature.size(); ++j) {
        signature[j] = std::min(signature[j], options.a[j] * hash + options.b[j]);
      }
    }
    const size_t width = options.band_size;
    if (width == 0) column += ColumnOf(signature);
    for (size_t band = 0; width > 0 && band < signature.size() / width; ++band) {
      AppendValue<uint64_t>(column,
                            XXH3_64bits_withSeed(&signature[band * width], 4 * width, band));
    }
  }
  return {column};
}

MinHashOptions RandomMinHash(Random& random, int32_t shingle_size, int32_t count,
                             bool words = false) {
  MinHashOptions options = {
      .shingle_size = shingle_size, .seed = static_cast<uint32_t>(random.Bits()), .words = words};
  for (int32_t i = 0; i < count; ++i) {
    options.a.push_back(random.Bits());
    options.b.push_back(random.Bits());
  }
  return options;
}

// Stretches of ASCII between every kind of space, wide characters, and broken ones. Rows are cut
// anywhere, also within a character.
TestRows RandomDocuments(Random& random, int64_t bytes) {
  TestRows odd = ShingleSpaces();
  odd.insert(odd.end(), {"é", "中文", "😀", "\u200b", "\x85", "\xa0", "\xe2\x80", "\xed\xa0\x80",
                         "\xc0\xa0", "\xf4\x90\x80\x80", "\xff", std::string(1, 0), "   "});
  std::string text;
  while (std::ssize(text) < bytes) {
    text += random.Text(random.Between(0, random.Between(0, 30) == 0 ? 300 : 3), "abcde ");
    text += odd[random.Bits() % odd.size()];
  }
  TestRows rows;
  for (size_t at = 0; at < text.size(); at += rows.back().size()) {
    rows.push_back(text.substr(at, random.Between(0, int64_t{2} << random.Between(0, 10))));
  }
  return rows;
}

TEST_P(MinHashTest, CudfsVectors) {
  const auto lines = ReadTestData("vectors/minhash.jsonl");
  if (!lines) GTEST_SKIP() << kNoTestData;
  ASSERT_FALSE(lines->empty());
  for (const std::string& line : LinesOf(*lines)) {
    const auto vector = nlohmann::json::parse(line);
    const int repeat = vector["repeat"];
    if (ShortTests() && repeat > 10'000) continue;
    const std::string part = FromHex(vector["input_hex"].get<std::string>());
    TestRows rows(1);
    for (int i = 0; i < repeat; ++i) rows[0] += part;
    Column expected;
    for (const auto& value : vector["expected"])
      AppendValue<uint32_t>(expected, std::stoul(value.get<std::string>(), nullptr, 16));
    const MinHashOptions options = {.shingle_size = vector["width"],
                                    .seed = vector["seed"],
                                    .a = vector["a"].get<std::vector<uint32_t>>(),
                                    .b = vector["b"].get<std::vector<uint32_t>>()};
    EXPECT_TRUE(Gives(RunOnce(MinHashOf(options), rows), {expected}))
        << vector["name"].get<std::string>();
  }
}

TEST_P(MinHashTest, Defaults) {
  const TestRows rows = {"pack my box with five dozen liquor jugs"};
  const RunResult result = RunOnce(MinHashOf({}), rows);
  ASSERT_EQ(result.columns.size(), 1);
  const auto values = Values<uint32_t>(result.columns[kMinHashValues]);
  ASSERT_EQ(values.size(), 260);
  EXPECT_THAT(values.first(3), testing::ElementsAre(202168211, 336217204, 311815345));
  EXPECT_TRUE(
      Gives(RunOnce(MinHashOf({.hash_count = 3}), rows), {result.columns[0].substr(0, 12)}));
  EXPECT_TRUE(Gives(RunOnce(MinHashOf({.words = true}), rows),
                    RunOnce(MinHashOf({.shingle_size = 5, .words = true}), rows).columns));
}

TEST_P(MinHashTest, NoUnitsGiveZerosAndAHashOfZeroCountsAsOne) {
  // Murmur3 gives 0 for a word of zeros when the seed leads its state to the size.
  MinHashOptions options = {.shingle_size = 4, .seed = 0, .a = {7}, .b = {2}};
  options.seed = std::rotr((4 - 0xe6546b64U) * 0xcccccccdU, 13);
  ASSERT_EQ(PlainMurmur3(std::string(4, 0), options.seed), 0);
  ExpectAlways(MinHashOf(options), {"", std::string(4, 0), std::string(300, 0)},
               {ColumnOf<uint32_t>({0, 9, 9})});
  options.words = true;
  ExpectAlways(MinHashOf(options), {" \u3000\t", " " + std::string(4, 0), ""},
               {ColumnOf<uint32_t>({0, 9, 0})});
  ExpectAlways(MinHashOf(options), {}, {""});
  ExpectAlways(MinHashOf(options), TestRows(3), {Column(12, 0)});
}

TEST_P(MinHashTest, ShinglesOfEverySize) {
  Random random(31);
  for (const bool words : {false, true}) {
    for (const int32_t size : {1, 2, 3, 4, 5, 6, 7, 16, 24, 65, kMaxShingleSize}) {
      if (ShortTests() && size % 5 != 0) continue;
      const MinHashOptions options = RandomMinHash(random, size, 40, words);
      TestRows rows = RandomDocuments(random, 8000);
      for (const int shingles : {0, 1, 2, 67, 68, 255, 256, 257, 513, 1200}) {
        rows.push_back(random.Text(size + shingles - 1, "abcdefgh "));
      }
      EXPECT_TRUE(Gives(RunOnce(MinHashOf(options), rows), PlainMinHash(options, rows)))
          << size << " " << words;
    }
  }
}

TEST_P(MinHashTest, CountsAndBands) {
  Random random(32);
  for (const auto& [count, band_size] : {std::pair{1, 0},
                                         {13, 0},
                                         {14, 0},
                                         {65, 0},
                                         {260, 0},
                                         {4, 1},
                                         {6, 2},
                                         {12, 4},
                                         {260, 13},
                                         {120, 60},
                                         {183, 61},
                                         {900, 300},
                                         {kMaxMinHashCount, 16}}) {
    MinHashOptions options = RandomMinHash(random, 3, count);
    options.band_size = band_size;
    TestRows rows = RandomDocuments(random, count > 1000 ? 100 : 3000);
    rows.insert(rows.end(), {"", random.Text(300)});
    const Columns expected = PlainMinHash(options, rows);
    EXPECT_TRUE(Gives(RunOnce(MinHashOf(options), rows), expected)) << count << " " << band_size;
    EXPECT_EQ(expected[0].size(), rows.size() * ValuesPerRow(options) * (band_size > 0 ? 8 : 4));
  }
}

TEST_P(MinHashTest, EveryForm) {
  Random random(33);
  for (int turn = 0; turn < 4; ++turn) {
    MinHashOptions options = RandomMinHash(random, 4, 30, turn % 2 == 1);
    options.band_size = turn / 2 * 5;
    const TestRows rows =
        turn == 0 ? random.Rows(5000, "ab \xc3\xa9") : RandomDocuments(random, 5000);
    ExpectAlways(MinHashOf(options), rows, PlainMinHash(options, rows));
  }
}

TEST_P(MinHashTest, MoreSignaturesThanTheDeviceHoldsAtOnce) {
  if (ShortTests()) GTEST_SKIP() << "too long for a sanitizer";
  Random random(34);
  MinHashOptions options = RandomMinHash(random, 1, kMaxMinHashCount);
  options.band_size = kMaxMinHashCount / 2;
  TestRows rows;
  while (rows.size() < 1100) rows.push_back(random.Text(rows.size() == 1050 ? 300 : 1));
  EXPECT_TRUE(Gives(RunOnce(MinHashOf(options), rows), PlainMinHash(options, rows)));
}

TEST_P(MinHashTest, OnlyARequestWithAGiantShingleFallsBack) {
  Random random(35);
  const MinHashOptions options = RandomMinHash(random, 2, 3, /*words=*/true);
  const std::string word(kMaxDeviceHashRowBytes - 2, 'w');
  const std::vector<TestRows> requests = {
      {"a   " + word}, {word}, {"a b c " + word + "w"}, {word + "www"}, {"a b"}};
  const auto results = RunTogether(MinHashOf(options), requests);
  for (size_t i = 0; i < requests.size(); ++i) {
    EXPECT_TRUE(Gives(results[i], PlainMinHash(options, requests[i]))) << i;
    EXPECT_EQ(results[i].fell_back, on_device() && (i == 2 || i == 3)) << i;
  }
}

TEST_P(MinHashTest, FailedAndOversizedNeighboursChangeNothing) {
  Random random(36);
  const MinHashOptions options = RandomMinHash(random, 2, 260);
  // The third would take 2 GB, so it must be refused before any of that is allocated.
  const TestRows many(ShortTests() ? 3 : 2'000'000);
  const auto results = RunTogether(MinHashOf(options, {MakeHexDecode(false)}),
                                   {{"x"}, {"616263"}, many, {"62", ""}}, 2 * 1040);
  EXPECT_THAT(results[0].status, FailsWith(absl::StatusCode::kInvalidArgument, "BAD_ENCODING"));
  EXPECT_TRUE(Gives(results[1], PlainMinHash(options, {"abc"})));
  EXPECT_THAT(results[2].status,
              FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  EXPECT_TRUE(Gives(results[3], PlainMinHash(options, {"b", ""})));
  EXPECT_FALSE(results[3].fell_back);
}

TEST_P(MinHashTest, RowThatCostsTooMuchIsNamed) {
  Random random(37);
  const MinHashOptions options = RandomMinHash(random, kMaxShingleSize, kMaxMinHashCount);
  const std::string row(kMaxMinHashRowWork / (kMaxMinHashCount + 4 * kMaxShingleSize) + 1, 'a');
  const auto results = RunTogether(MinHashOf(options), {{"a"}, {"b", "", row}, {"c"}});
  EXPECT_TRUE(Gives(results[0], PlainMinHash(options, {"a"})));
  EXPECT_THAT(results[1].status,
              FailsWith(absl::StatusCode::kResourceExhausted, "HASH_TOO_COSTLY"));
  EXPECT_EQ(ContextOf(results[1].status).row, 2);
  EXPECT_TRUE(Gives(results[2], PlainMinHash(options, {"c"})));
}

TEST(MinHashRulesTest, EveryWidthOfVectorAgrees) {
  constexpr int32_t kShingles = MinHashLoops::kShinglesAtOnce;
  Random random(38);
  for (const MinHashLoops& loops : SupportedMinHashLoops()) {
    for (int32_t size = 1; size < 10; ++size) {
      const MinHashOptions options = RandomMinHash(random, size, 5 * MinHashLoops::kMaxLanes);
      const std::string text = random.Text(kShingles + size + 2, "abcdefghijklmnop");
      std::vector<uint32_t> hashes(kShingles);
      loops.hash_shingles(reinterpret_cast<const uint8_t*>(text.data()), size, options.seed,
                          hashes.data());
      std::vector<uint32_t> least(options.a.size(), ~0U);
      loops.lower(hashes, options.a.data(), options.b.data(), static_cast<int32_t>(least.size()),
                  least.data());
      EXPECT_EQ(ColumnOf(least), PlainMinHash(options, {text.substr(0, kShingles + size - 1)})[0]);
    }
  }
}

TEST(MinHashRulesTest, RefusesBadOptions) {
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  constexpr auto kTooLarge = absl::StatusCode::kResourceExhausted;
  const auto refusal = [](const MinHashOptions& options) { return MakeMinHash(options).status(); };
  EXPECT_THAT(refusal({.shingle_size = -1}), FailsWith(kInvalid, "NEGATIVE_SIZE"));
  EXPECT_THAT(refusal({.hash_count = -1}), FailsWith(kInvalid, "NEGATIVE_SIZE"));
  EXPECT_THAT(refusal({.band_size = -1}), FailsWith(kInvalid, "NEGATIVE_SIZE"));
  EXPECT_THAT(refusal({.b = {1}}), FailsWith(kInvalid, "LENGTH_MISMATCH"));
  EXPECT_THAT(refusal({.hash_count = 2, .a = {1}, .b = {1}}),
              FailsWith(kInvalid, "LENGTH_MISMATCH"));
  EXPECT_THAT(refusal({.band_size = 7}), FailsWith(kInvalid, "BAD_BAND_SIZE"));
  EXPECT_THAT(refusal({.band_size = 520}), FailsWith(kInvalid, "BAD_BAND_SIZE"));
  EXPECT_THAT(refusal({.shingle_size = kMaxShingleSize + 1}),
              FailsWith(kTooLarge, "SHINGLE_TOO_LARGE"));
  EXPECT_THAT(refusal({.hash_count = kMaxMinHashCount + 1}),
              FailsWith(kTooLarge, "TOO_MANY_HASHES"));
}

TEST(MinHashRulesTest, EveryOptionIsInTheKey) {
  std::set<std::string> keys;
  for (const MinHashOptions& options : {MinHashOptions{},
                                        {.shingle_size = 5},
                                        {.words = true},
                                        {.hash_count = 1},
                                        {.seed = 1},
                                        {.band_size = 1},
                                        {.a = {1}, .b = {2}},
                                        {.a = {3}, .b = {2}},
                                        {.a = {1}, .b = {3}}}) {
    EXPECT_TRUE(keys.insert(MinHashOf(options)->key()).second);
  }
}

}  // namespace
}  // namespace warpstring
