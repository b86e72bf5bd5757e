#include "client/cli/search_format.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "client/cli/json.h"
#include "client/cli/numbers.h"

namespace warpstring::cli {

bool SearchFormat::Fits(const Chunk& chunk, const Hits& hits) const {
  const size_t matches = NeedsMatches() ? hits.rows.size() : 0;
  const auto is_literal = [this](uint32_t id) { return id < patterns_.literals.size(); };
  const bool has_texts = patterns_.set_name.empty()
                             ? std::ranges::all_of(hits.pattern_ids, is_literal)
                             : hits.texts.size() == matches && hits.labels.size() == matches;
  return has_texts && hits.pattern_ids.size() == matches && hits.starts.size() == matches &&
         std::ranges::is_sorted(hits.rows) &&
         (hits.rows.empty() || std::cmp_less(hits.rows.back(), chunk.row_count));
}

void SearchFormat::AppendChunk(const Chunk& chunk, const Hits& hits, ChunkResult& result) const {
  // To grep, a file of just a byte order mark has one line.
  const int64_t lines = chunk.bytes.empty() ? 0 : std::max<int64_t>(chunk.row_count, 1);
  LineCursor cursor(chunk);
  std::vector<Match> matches;
  size_t hit = 0;
  for (int64_t row = 0; row < lines; ++row) {
    const size_t first_hit = hit;
    while (hit < hits.rows.size() && std::cmp_equal(hits.rows[hit], row)) ++hit;
    if ((hit > first_hit || patterns_.matches_every_line) == flags_.invert) continue;
    ++result.selected_lines;
    if (!PrintsLines()) continue;

    matches.clear();
    for (size_t i = first_hit; i < hit && NeedsMatches(); ++i) {
      matches.push_back(patterns_.set_name.empty()
                            ? Match{patterns_.literals[hits.pattern_ids[i]], hits.starts[i]}
                            : Match{hits.texts[i], hits.starts[i], hits.labels[i]});
    }
    const Line& line = cursor.Seek(row);
    if (flags_.only_matching) {
      for (const Match& match : matches) AppendMatch(chunk.file, line, match, result.text);
    } else {
      AppendLine(chunk.file, line, matches, result.text);
    }
  }
}

std::string SearchFormat::Count(std::string_view file, int64_t count) const {
  std::string out;
  if (json_) {
    JsonLine(out).Bytes("file", file).Number("count", count).End();
    return out;
  }
  if (flags_.with_filename) out.append(file).append(":");
  AppendDecimal(count, out);
  return out + '\n';
}

std::string SearchFormat::FileName(std::string_view file) const {
  if (!json_) return std::string(file) + '\n';
  std::string out;
  JsonLine(out).Bytes("file", file).End();
  return out;
}

void SearchFormat::AppendLine(std::string_view file, const Line& line,
                              std::span<const Match> matches, std::string& out) const {
  if (!json_) {
    AppendPrefix(file, line.number, line.offset, out);
    out += line.bytes;
    if (!line.bytes.ends_with('\n')) out += '\n';
    return;
  }
  JsonLine json(out);
  json.Bytes("file", file).Number("line", line.number).Number("offset", line.TextOffset());
  json.Bytes("text", line.Text()).BeginArray("matches");
  for (const auto& [text, start, label] : matches) {
    json.BeginObject("").Bytes("text", text);
    json.Number("start", start).Number("end", start + std::ssize(text));
    if (!label.empty()) json.Bytes("label", label);
    json.EndObject();
  }
  json.EndArray().End();
}

void SearchFormat::AppendMatch(std::string_view file, const Line& line, const Match& match,
                               std::string& out) const {
  const int64_t offset = line.TextOffset() + match.start;
  if (!json_) {
    AppendPrefix(file, line.number, offset, out);
    out += match.text;
    out += '\n';
    return;
  }
  JsonLine json(out);
  json.Bytes("file", file).Number("line", line.number).Number("offset", offset);
  json.Bytes("text", match.text).Number("start", match.start);
  json.Number("end", match.start + std::ssize(match.text));
  if (!match.label.empty()) json.Bytes("label", match.label);
  json.End();
}

void SearchFormat::AppendPrefix(std::string_view file, int64_t number, int64_t offset,
                                std::string& out) const {
  if (flags_.with_filename) {
    out += file;
    out += ':';
  }
  if (flags_.line_number) {
    AppendDecimal(number, out);
    out += ':';
  }
  if (flags_.byte_offset) {
    AppendDecimal(offset, out);
    out += ':';
  }
}

}  // namespace warpstring::cli
