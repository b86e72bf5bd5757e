#include <re2/re2.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "kernels/pipeline/device_batch.h"
#include "kernels/pipeline/stage.h"
#include "kernels/search/literal_set.h"
#include "kernels/search/matcher.h"
#include "kernels/search/position_units.h"
#include "kernels/search/search.h"
#include "kernels/search/whole_word.h"
#include "kernels/unicode/re2_tables.h"
#include "kernels/unicode/utf8.h"
#include "tests/kernels/harness.h"
#include "tests/kernels/search_reference.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

constexpr PositionUnit kUnits[] = {PositionUnit::kBytes, PositionUnit::kCharacters,
                                   PositionUnit::kUtf16};

// What the reference knows of a row, from RE2 alone. Each array is indexed by byte.
struct RowFacts {
  std::vector<bool> in_word;
  std::vector<uint32_t> characters_before;
  std::vector<uint32_t> utf16_before;

  explicit RowFacts(const std::string& row) {
    // The well-formed sequences of the Unicode standard, or else one byte.
    static const RE2 kCharacter(
        R"((?s)([\xc2-\xdf][\x80-\xbf]|)"
        R"((?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]|)"
        R"((?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2}|.))",
        RE2::Latin1);
    static const RE2 kWord(R"([\pL\pM\p{Nd}_])");
    static const RE2 kUnspaced(R"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー])");
    uint32_t characters = 0;
    uint32_t utf16 = 0;
    re2::StringPiece rest(row);
    for (std::string one; RE2::Consume(&rest, kCharacter, &one); ++characters) {
      in_word.insert(in_word.end(), one.size(),
                     RE2::FullMatch(one, kWord) && !RE2::FullMatch(one, kUnspaced));
      characters_before.insert(characters_before.end(), one.size(), characters);
      utf16_before.insert(utf16_before.end(), one.size(), utf16);
      utf16 += one.size() == 4 ? 2 : 1;
    }
    in_word.push_back(false);
    characters_before.push_back(characters);
    utf16_before.push_back(utf16);
  }
};

// Tries every literal at every byte.
std::vector<Match> Occurrences(const TestRows& literals, const LiteralOptions& options,
                               const TestRows& rows, const std::vector<RowFacts>& facts) {
  std::vector<Match> found;
  for (uint32_t id = 0; id < literals.size(); ++id) {
    const std::string& literal = literals[id];
    const RE2 folding("(?i)" + RE2::QuoteMeta(literal), RE2::Quiet);
    const auto length_at = [&](const std::string& row, size_t start) -> size_t {
      if (options.ignore_case && !options.binary) {
        re2::StringPiece match;
        return folding.Match(row, start, row.size(), RE2::ANCHOR_START, &match, 1) ? match.size()
                                                                                   : 0;
      }
      const std::string here = row.substr(start, literal.size());
      const bool same =
          options.ignore_case ? absl::EqualsIgnoreCase(here, literal) : here == literal;
      return same ? literal.size() : 0;
    };
    for (uint32_t row = 0; row < rows.size(); ++row) {
      const std::vector<bool>& in_word = facts[row].in_word;
      for (uint32_t start = 0; start < rows[row].size(); ++start) {
        const uint32_t end = start + length_at(rows[row], start);
        if (end == start) continue;
        if (options.whole_word && (in_word[end] || (start > 0 && in_word[start - 1]))) continue;
        found.push_back({row, end, start, id});
      }
    }
  }
  return found;
}

Columns InUnits(Columns columns, PositionUnit unit, const std::vector<RowFacts>& facts) {
  if (unit == PositionUnit::kBytes) return columns;
  for (const SearchColumn column : {kSearchStarts, kSearchEnds}) {
    const auto positions = MutableValues<uint32_t>(columns[column]);
    for (size_t i = 0; i < positions.size(); ++i) {
      const RowFacts& row = facts[Values<uint32_t>(columns[kSearchRows])[i]];
      positions[i] =
          (unit == PositionUnit::kUtf16 ? row.utf16_before : row.characters_before)[positions[i]];
    }
  }
  return columns;
}

// Shows a matcher's matches as Report::kMatches would. A batch has one piece.
class MatcherStage final : public Stage {
 public:
  explicit MatcherStage(MatcherPtr matcher) : matcher_(std::move(matcher)) {}

  std::string Key() const override { return matcher_->Key(); }
  absl::Span<const ColumnKind> layout() const override { return layout_; }

  void RunCpu(HostRows rows, Piece& piece) const override {
    std::vector<Match> all;
    piece.outcome.status =
        matcher_->FindCpu(rows, piece, 0, [&](absl::Span<const HostMatch> some, auto) {
          for (const HostMatch& match : some) {
            all.push_back({static_cast<uint32_t>(match.row), static_cast<uint32_t>(match.end),
                           static_cast<uint32_t>(match.start), match.id});
          }
          return true;
        });
    piece.outcome.columns = MatchesAsColumns(all);
    piece.Charge(BytesOf(piece.outcome.columns));
  }

  void RunCuda(DeviceBatch& batch) const override {
    const DeviceMatches matches = matcher_->FindCuda(batch, 0);
    const std::vector<int32_t> starts = {0, matches.count};
    batch.pieces().front()->Charge(int64_t{16} * matches.count);
    batch.BeginDownload();
    if (matches.count != 0) {
      batch.DownloadRangesAsync(matches.rows, starts, kSearchRows);
      batch.DownloadRangesAsync(matches.ids, starts, kSearchPatternIds);
      batch.DownloadRangesAsync(matches.starts, starts, kSearchStarts);
      batch.DownloadRangesAsync(matches.ends, starts, kSearchEnds);
    }
    batch.Finish();
  }

 private:
  MatcherPtr matcher_;
  std::vector<ColumnKind> layout_ = std::vector(5, ColumnKind::kPlain);
};

std::shared_ptr<const LiteralSet> Compile(const TestRows& literals, const LiteralOptions& options) {
  return CompileLiterals(std::vector<std::string_view>(literals.begin(), literals.end()), options)
      .value();
}

OperationPtr SearchIn(std::shared_ptr<const LiteralSet> set, Report report = Report::kMatches,
                      PositionUnit unit = PositionUnit::kBytes) {
  return MakePipeline({}, MakeLiteralSearch(std::move(set), report, unit));
}

OperationPtr MatchesOf(std::shared_ptr<const LiteralSet> set) {
  return MakePipeline({}, std::make_shared<MatcherStage>(MakeLiteralMatcher(std::move(set))));
}

std::string Repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

class SearchOptionsTest : public BackendTest {
 protected:
  void ExpectOnce(const OperationPtr& operation, const TestRows& rows,
                  const Columns& expected) const {
    const RunResult result = RunOnce(operation, rows);
    EXPECT_TRUE(Gives(result, expected));
    EXPECT_FALSE(result.fell_back);
  }

  void ExpectReference(const TestRows& literals, LiteralOptions options, const TestRows& rows,
                       int64_t dense_bytes = LiteralSet::kDefaultDenseBytes) const {
    const std::vector<RowFacts> facts(rows.begin(), rows.end());
    const NaiveSearch naive(Occurrences(literals, options, rows, facts));
    const std::vector<std::string_view> views(literals.begin(), literals.end());
    for (const MatchKind kind : {kLongest, kFirst, kOverlapping}) {
      SCOPED_TRACE(testing::Message() << "kind " << static_cast<int>(kind));
      options.kind = kind;
      const auto set = std::make_shared<LiteralSet>(views, options, dense_bytes);
      for (const Report report : kReports) {
        const Columns in_bytes = naive.Expected(kind, report);
        for (const PositionUnit unit : kUnits) {
          if (unit == PositionUnit::kCharacters && in_bytes[kSearchEnds].empty()) continue;
          SCOPED_TRACE(testing::Message() << "report " << static_cast<int>(report) << ", unit "
                                          << static_cast<int>(unit));
          ExpectOnce(SearchIn(set, report, unit), rows, InUnits(in_bytes, unit, facts));
        }
      }
      if (kind == kOverlapping) continue;
      ExpectOnce(MatchesOf(set), rows, naive.Expected(kind, Report::kMatches));
    }
  }
};
WS_ON_EVERY_BACKEND(SearchOptionsTest);

constexpr LiteralOptions kFolding = {.ignore_case = true};
constexpr LiteralOptions kWords = {.whole_word = true};
constexpr LiteralOptions kBinaryWords = {.whole_word = true, .binary = true};

TEST_P(SearchOptionsTest, NamedCases) {
  const struct {
    const char* name;
    LiteralOptions options;
    TestRows literals;
    TestRows rows;
    std::vector<Match> matches;  // Row, end, start, pattern.
    PositionUnit unit = PositionUnit::kBytes;
  } cases[] = {
      {"NoRows", {kLongest, true, true}, {"a"}, {}, {}, PositionUnit::kUtf16},
      {"OnlyEmptyRows", {kLongest, true, true}, {"a"}, TestRows(40), {}, PositionUnit::kUtf16},
      {"NoPatterns", {kLongest, true, true}, {}, {"é"}, {}},
      {"AfterDottedI", kFolding, {"cat", "i"}, {"İx CAT"}, {{0, 7, 4, 0}}},
      {"LongerInTheRow", kFolding, {"ks"}, {"\u212a", "x\u212aſks"}, {{1, 6, 1, 0}, {1, 8, 6, 0}}},
      {"ShorterInTheRow", kFolding, {"\u212aſ"}, {"KS"}, {{0, 2, 0, 0}}},
      {"LongestInTheRow", kFolding, {"\u212a", "kk"}, {"KK"}, {{0, 2, 0, 1}}},
      {"CasesTieLow", kFolding, {"ς", "Σ", "σ"}, {"σ"}, {{0, 2, 0, 0}}},
      {"OnlySimpleFolds", kFolding, {"ß"}, {"ss SS ẞ"}, {{0, 9, 6, 0}}},
      {"NoCharacterAcrossRows", kFolding, {"k"}, {"\xe2\x84", "\xaak"}, {{1, 2, 1, 0}}},
      {"BinaryFoldsAscii",
       {.ignore_case = true, .binary = true},
       {"k", "é", "\xe9"},
       {"\u212aÉ\xc9K"},
       {{0, 7, 6, 0}}},
      {"WordNeighbours",
       kWords,
       {"cat"},
       {"cats _cat cat1 écat cat\u0301 cat٣ cat-"},
       {{0, 36, 33, 0}}},
      {"UnspacedNeighbours",
       kWords,
       {"x"},
       {"猫xは", "ーxカ", "กxั"},
       {{0, 4, 3, 0}, {1, 4, 3, 0}, {2, 4, 3, 0}}},
      {"RowsEndWords", kWords, {"a"}, {"a", "a"}, {{0, 1, 0, 0}, {1, 1, 0, 0}}},
      {"ShorterWordWins", kWords, {"new yo", "ne", "new"}, {"new york"}, {{0, 3, 0, 2}}},
      {"LaterWordWins", {kFirst, false, true}, {"ab", "abc"}, {"abc"}, {{0, 3, 0, 1}}},
      {"RefusedOneHidesNothing", kWords, {"a b", "b"}, {"xa b"}, {{0, 4, 3, 1}}},
      {"InvalidNeighbours",
       kWords,
       {"a"},
       {"\xe9"
        "a\xc3"},
       {{0, 2, 1, 0}}},
      {"BinarySeesLetters", kBinaryWords, {"caf", "caf\xc3"}, {"café", "caf\xc3"}, {{1, 4, 0, 1}}},
      {"Characters", {}, {"x"}, {"é😀x"}, {{0, 3, 2, 0}}, PositionUnit::kCharacters},
      {"Utf16", {}, {"x"}, {"é😀x"}, {{0, 4, 3, 0}}, PositionUnit::kUtf16},
      {"RoundsDown", {}, {"\x9f\x98"}, {"é😀"}, {{0, 1, 1, 0}}, PositionUnit::kUtf16},
      {"InvalidBytesCountOne",
       {},
       {"x"},
       {"\xed\xa0\x80\xe0\x80\x80\xf0\x9f\x98x"},
       {{0, 10, 9, 0}},
       PositionUnit::kCharacters},
  };
  for (const auto& [name, options, literals, rows, matches, unit] : cases) {
    SCOPED_TRACE(name);
    ExpectAlways(SearchIn(Compile(literals, options), Report::kMatches, unit), rows,
                 MatchesAsColumns(matches));
    if (!ShortTests()) ExpectReference(literals, options, rows);
  }
}

TEST_P(SearchOptionsTest, RandomCases) {
  // Each is a character in all its cases.
  const std::vector<TestRows> valid = {{"k", "K", "\u212a"},
                                       {"s", "S", "ſ"},
                                       {"a", "A"},
                                       {"é", "É"},
                                       {"ⱥ", "Ⱥ"},
                                       {"𐐨", "𐐀"},
                                       {"ι", "\u0345", "\u1fbe"},
                                       {"ⓐ", "Ⓐ"},
                                       {"İ"},
                                       {"_"},
                                       {"7"},
                                       {"猫"},
                                       {"😀"},
                                       {"—"}};
  const TestRows invalid = {"\xc3", "\xa9",         "\xe2\x84",     "\xaa",
                            "\xff", "\xed\xa0\x80", "\xe0\x81\x8b", "\xf4\x90\x80\x80"};
  Random random(5);
  const auto any = [&](const auto& list) { return list[random.Between(0, std::ssize(list) - 1)]; };
  for (int round = 0; round < 480 && !HasFailure(); round += ShortTests() ? 131 : 1) {
    SCOPED_TRACE(round);
    const LiteralOptions options = {kLongest, (round & 1) != 0, (round & 2) != 0, (round & 4) != 0};
    const std::vector<TestRows> alphabet = {any(valid), any(valid), any(valid), {" "}};
    const auto text = [&](int64_t characters, bool dirty) {
      std::string all;
      while (characters-- > 0)
        all += dirty && random.Between(0, 9) == 0 ? any(invalid) : any(any(alphabet));
      return all;
    };
    TestRows rows(random.Between(1, 8));
    for (std::string& row : rows) row = text(random.Between(0, 1) * random.Between(0, 90), true);
    rows.push_back(text(20, true) + random.Text(random.Between(0, 100), "kKa "));
    TestRows literals(random.Between(1, 16));
    for (std::string& literal : literals) {
      // Binary ones cut characters anywhere.
      literal = options.binary ? rows.back().substr(random.Between(0, 9), random.Between(1, 8))
                               : text(random.Between(1, 4), false);
    }
    ExpectReference(literals, options, rows, (round & 8) != 0 ? 0 : LiteralSet::kDefaultDenseBytes);
  }
}

TEST_P(SearchOptionsTest, PiecesKeepTheirOwnPositions) {
  Random random(6);
  const TestRows words = {"\u212a", "ſk", "ks", "😀", " ", " ", "\xe2"};
  TestRows rows(60);
  for (std::string& row : rows) {
    for (int64_t i = random.Between(-5, 20); i > 0; --i) row += words[random.Between(0, 6)];
  }
  const TestRows literals = {"SK", "k", "k ks"};
  const LiteralOptions options = {kOverlapping, true, true};
  const std::vector<RowFacts> facts(rows.begin(), rows.end());
  const NaiveSearch naive(Occurrences(literals, options, rows, facts));
  for (const Report report : {Report::kMatches, Report::kFirstPattern}) {
    for (const PositionUnit unit : kUnits) {
      ExpectAlways(SearchIn(Compile(literals, options), report, unit), rows,
                   InUnits(naive.Expected(kOverlapping, report), unit, facts));
    }
  }
}

TEST_P(SearchOptionsTest, APieceOverItsLimitFailsAlone) {
  const auto search =
      SearchIn(Compile({"k"}, kFolding), Report::kMatches, PositionUnit::kCharacters);
  const std::vector<RunResult> results =
      RunTogether(search, {{"ſk"}, {Repeated("\u212a", 100)}, {"éſ\u212a"}}, 200);
  EXPECT_TRUE(Gives(results[0], MatchesAsColumns({{0, 2, 1, 0}})));
  EXPECT_EQ(results[1].status.code(), absl::StatusCode::kResourceExhausted);
  EXPECT_TRUE(Gives(results[2], MatchesAsColumns({{0, 3, 2, 0}})));
}

// Work that grew with the square of a row's matches, or with each hit's chain, would take minutes.
TEST_P(SearchOptionsTest, OneLongRow) {
  constexpr uint32_t kWordCount = 100'000;
  std::vector<Match> in_bytes;
  std::vector<Match> in_utf16;
  for (uint32_t i = 0; i < kWordCount; ++i) {
    in_bytes.push_back({0, 7 * i + 3, 7 * i, 0});
    in_utf16.push_back({0, 3 * i + 1, 3 * i, 0});
  }
  const TestRows rows = {Repeated("\u212a😀", kWordCount)};
  const auto set = Compile({"k"}, {kLongest, true, true});
  ExpectOnce(MatchesOf(set), rows, MatchesAsColumns(in_bytes));
  ExpectOnce(SearchIn(set, Report::kMatches, PositionUnit::kUtf16), rows,
             MatchesAsColumns(in_utf16));

  TestRows nested;
  for (int i = 1; i <= 2000; ++i) nested.push_back(Repeated("a ", i));
  for (const MatchKind kind : {kLongest, kOverlapping}) {
    ExpectOnce(SearchIn(Compile(nested, {kind, false, true})), {Repeated("a ", kWordCount) + "a"},
               Columns(5));
  }
}

TEST(LiteralOptionsTest, UnicodeFoldingRefusesOtherBytes) {
  const std::vector<std::string_view> literals = {"é", "\xe9"};
  const absl::Status status = CompileLiterals(literals, kFolding).status();
  EXPECT_THAT(status, FailsWith(absl::StatusCode::kInvalidArgument, "INVALID_UTF8"));
  EXPECT_EQ(ContextOf(status).index, 1);
}

TEST(LiteralOptionsTest, UnitsDoNotShareBatches) {
  const auto set = Compile({"a"}, {});
  EXPECT_NE(SearchIn(set)->key(), SearchIn(set, Report::kMatches, PositionUnit::kUtf16)->key());
}

TEST(PositionUnitsTest, TakesEmptyMatchesInAnyOrder) {
  const std::string text = "\n" + Repeated("é", 16);
  Columns columns = MatchesAsColumns({{0, 0, 0, 0}, {1, 32, 32, 0}, {1, 3, 3, 0}, {1, 0, 0, 0}});
  ConvertPositions(HostRows(Input::FromLines(text)), PositionUnit::kCharacters, columns);
  EXPECT_EQ(columns, MatchesAsColumns({{0, 0, 0, 0}, {1, 16, 16, 0}, {1, 1, 1, 0}, {1, 0, 0, 0}}));
}

std::string TextOf(const RuneSet& runes) {
  std::string text;
  for (const RuneRange range : runes.ranges()) {
    for (uint32_t rune = range.first; rune <= range.last; ++rune) AppendUtf8(text, rune);
  }
  return text;
}

RE2::Options Roomy() {
  RE2::Options options;
  options.set_max_mem(256 << 20);
  return options;
}

TEST(Re2TablesTest, NamedClassesHoldWhatRe2Matches) {
  for (const std::string name : {"\\d", "\\s", "[[:punct:]]", "\\p{L}", "\\p{M}", "\\p{Nd}",
                                 "\\p{Han}", "\\p{Thai}", "\\p{Cs}", "\\p{Any}"}) {
    const RuneSet& runes = NamedClass(name);
    EXPECT_TRUE(RE2::FullMatch(TextOf(runes), RE2(name + "+", Roomy()))) << name;
    EXPECT_FALSE(RE2::PartialMatch(TextOf(~runes), RE2(name, Roomy()))) << name;
  }
}

TEST(Re2TablesTest, FoldsJoinOnlyWhatRe2Joins) {
  ASSERT_TRUE(std::ranges::is_sorted(CaseFolds(), {}, &CaseFold::rune));
  const auto is_word = [](uint32_t rune) { return (*WordTable())[rune / 32] >> (rune % 32) & 1; };
  for (const auto [rune, lowest] : CaseFolds()) {
    const RE2 cases(absl::StrCat("(?i)\\x{", absl::Hex(lowest), "}"));
    ASSERT_TRUE(RE2::FullMatch(TextOf(RuneSet::Between(rune, rune)), cases)) << rune;
    ASSERT_LE(lowest, rune);
    // Words are judged in the folded rows.
    ASSERT_EQ(is_word(rune), is_word(lowest)) << rune;
  }
}

// If RE2 joined two code points whose lowest cases differ here, they would differ in some bit.
TEST(Re2TablesTest, FoldsJoinAllThatRe2Joins) {
  std::vector<uint32_t> lowest(0x20000);
  std::iota(lowest.begin(), lowest.end(), 0);
  for (const CaseFold fold : CaseFolds()) lowest.at(fold.rune) = fold.lowest;
  // Ideographs, syllables and private use have no cases, and would only slow the test.
  const RuneSet tried({{0, 0x33ff}, {0xa000, 0xabff}, {0xf900, 0x16fff}, {0x1b000, 0x1ffff}});
  for (uint32_t bit = 1; bit < lowest.size(); bit *= 2) {
    std::vector<RuneRange> with;
    for (const RuneRange range : tried.ranges()) {
      for (uint32_t rune = range.first; rune <= range.last; ++rune) {
        if ((lowest[rune] & bit) != 0) with.push_back({rune, rune});
      }
    }
    const RuneSet side(std::move(with));
    std::string pattern = "(?i)[";
    for (const RuneRange range : side.ranges()) {
      absl::StrAppend(&pattern, "\\x{", absl::Hex(range.first), "}-\\x{", absl::Hex(range.last),
                      "}");
    }
    const RE2 cases(pattern + "]", Roomy());
    ASSERT_TRUE(cases.ok());
    EXPECT_FALSE(RE2::PartialMatch(TextOf(tried & ~side), cases)) << bit;
  }
}

}  // namespace
}  // namespace warpstring
