#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/json.h"
#include "client/cli/search_format.h"

namespace warpstring::cli {
namespace {

using namespace std::string_view_literals;

TEST(JsonTest, KnowsTheEdgesOfUtf8) {
  for (const char* text : {"", "\x7F", "\xC2\x80", "\xE0\xA0\x80", "\xED\x9F\xBF", "\xEE\x80\x80",
                           "\xF0\x90\x80\x80", "\xF4\x8F\xBF\xBF"}) {
    EXPECT_TRUE(IsUtf8(text)) << testing::PrintToString(text);
  }
  for (const char* text :
       {"\x80", "\xC1\xBF", "\xC2", "\xC2x", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xED\xBF\xBF",
        "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80", "\xFF"}) {
    EXPECT_FALSE(IsUtf8(text)) << testing::PrintToString(text);
  }
}

TEST(JsonTest, LosesNoByteAndNoBit) {
  std::string out;
  JsonLine json(out);
  json.Bytes("a", "\"\\\t\0\n{"sv).Bytes("b", "\xFF").Hex("c", ~uint64_t{0}, 16);
  json.BeginArray("d").Number("", -1).BeginObject("").EndObject().Bool("", true).EndArray().End();
  EXPECT_EQ(out, R"({"a":"\"\\\t\u0000\n{","b_base64":"/w==","c":"ffffffffffffffff",)"
                 R"("d":[-1,{},true]})"
                 "\n");
}

constexpr Chunk kChunk = {
    .file = "f", .bytes = "\xEF\xBB\xBFxy z\r\nnone\nz", .bom_bytes = 3, .row_count = 3};

v1::SearchResponse Hits(const std::vector<uint32_t>& rows, const std::vector<uint32_t>& starts = {},
                        const std::vector<uint32_t>& ends = {}) {
  v1::SearchResponse hits;
  hits.set_row_count(kChunk.row_count);
  for (const uint32_t row : rows) hits.add_rows(row);
  for (const uint32_t start : starts) hits.add_starts(start);
  for (const uint32_t end : ends) hits.add_ends(end);
  while (hits.pattern_ids_size() < hits.starts_size()) hits.add_pattern_ids(0);
  return hits;
}

ChunkResult Format(const SearchFlags& flags, bool json = false, bool matches_every_line = false) {
  const SearchFormat format(flags, json, matches_every_line);
  const v1::SearchResponse hits =
      format.NeedsMatches() ? Hits({0, 0, 2}, {0, 3, 0}, {2, 4, 1}) : Hits({0, 2});
  ChunkResult result;
  EXPECT_TRUE(format.AppendChunk(kChunk, hits, {}, result));
  return result;
}

TEST(SearchFormatTest, PrintsLinesWithTheirOwnBytes) {
  EXPECT_EQ(Format({}).text, "\xEF\xBB\xBFxy z\r\nz\n");
  EXPECT_EQ(Format({.line_number = true, .byte_offset = true, .with_filename = true}).text,
            "f:1:0:\xEF\xBB\xBFxy z\r\nf:3:14:z\n");
  EXPECT_EQ(Format({.invert = true, .line_number = true}).text, "2:none\n");
}

TEST(SearchFormatTest, MatchOffsetsCountTheByteOrderMark) {
  EXPECT_EQ(Format({.only_matching = true, .byte_offset = true}).text, "3:xy\n6:z\n14:z\n");
}

TEST(SearchFormatTest, SelectsLinesThatItDoesNotPrint) {
  const ChunkResult counted = Format({.count = true, .only_matching = true});
  EXPECT_EQ(counted.text, "");
  EXPECT_EQ(counted.selected_lines, 2);
  const ChunkResult inverted = Format({.invert = true, .only_matching = true});
  EXPECT_EQ(inverted.text, "");
  EXPECT_EQ(inverted.selected_lines, 1);
  const ChunkResult all = Format({.only_matching = true}, false, /*matches_every_line=*/true);
  EXPECT_EQ(all.text, "xy\nz\nz\n");
  EXPECT_EQ(all.selected_lines, 3);
}

TEST(SearchFormatTest, WritesJsonLines) {
  EXPECT_EQ(Format({}, /*json=*/true).text,
            R"({"file":"f","line":1,"offset":3,"text":"xy z","matches":[)"
            R"({"text":"xy","start":0,"end":2},{"text":"z","start":3,"end":4}]})"
            "\n"
            R"({"file":"f","line":3,"offset":14,"text":"z","matches":[)"
            R"({"text":"z","start":0,"end":1}]})"
            "\n");
}

TEST(SearchFormatTest, ColorsOverlappingMatchesOnce) {
  const SearchFormat format({}, false, false, {.match = {"<", ">"}});
  ChunkResult result;
  EXPECT_TRUE(format.AppendChunk(kChunk, Hits({0, 0, 0}, {0, 1, 1}, {2, 2, 3}), {}, result));
  EXPECT_EQ(result.text, "\xEF\xBB\xBF<xy>< >z\r\n");
}

TEST(SearchFormatTest, RefusesHitsThatDoNotFit) {
  const SearchFormat format({.only_matching = true}, false, false);
  for (const v1::SearchResponse& hits :
       {Hits({0, 3}, {0, 0}, {1, 1}), Hits({1, 0}, {0, 0}, {1, 1}), Hits({0, 2}, {0, 0}, {1, 2}),
        Hits({0}, {1}, {0}), Hits({0})}) {
    ChunkResult result;
    EXPECT_FALSE(format.AppendChunk(kChunk, hits, {}, result));
    EXPECT_EQ(result.text, "");
  }
}

}  // namespace
}  // namespace warpstring::cli
