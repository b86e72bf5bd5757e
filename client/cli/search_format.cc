#include "client/cli/search_format.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "client/cli/json.h"
#include "client/cli/numbers.h"

namespace warpstring::cli {
namespace {

std::string_view LabelOf(const v1::SearchResponse& hits, int hit) {
  if (hits.labels().empty()) return {};
  const auto label = hits.labels().find(hits.pattern_ids(hit));
  return label != hits.labels().end() ? std::string_view(label->second) : std::string_view();
}

// Where the row is in the line's bytes, unless a record spells it in another way.
std::optional<size_t> PlaceOfText(const Line& line) {
  if (line.record == nullptr) return line.bom_bytes;
  const Record& record = *line.record;
  const size_t at =
      record.field.find(record.text, record.field.size() > record.text.size() ? 1 : 0);
  if (!record.HasField() || at > 1) return std::nullopt;
  return record.Before().size() + at;
}

}  // namespace

bool SearchFormat::Fits(const Chunk& chunk, const v1::SearchResponse& hits) const {
  const int count = hits.rows_size();
  const int matches = NeedsMatches() ? count : 0;
  return hits.row_count() == chunk.row_count && hits.pattern_ids_size() == matches &&
         hits.starts_size() == matches && hits.ends_size() == matches &&
         std::is_sorted(hits.rows().begin(), hits.rows().end()) &&
         (count == 0 || std::cmp_less(hits.rows(count - 1), chunk.row_count));
}

bool SearchFormat::AppendChunk(const Chunk& chunk, const v1::SearchResponse& hits,
                               std::span<const std::string_view> changed,
                               ChunkResult& result) const {
  if (!Fits(chunk, hits)) return false;
  // To grep, a file of just a byte order mark has one line.
  const int64_t lines = chunk.bytes.empty() || chunk.format != nullptr
                            ? chunk.row_count
                            : std::max<int64_t>(chunk.row_count, 1);
  const size_t old_size = result.text.size();
  int64_t selected = 0;
  LineCursor cursor(chunk);
  std::vector<Match> matches;
  int hit = 0;
  for (int64_t row = 0; row < lines; ++row) {
    const int first_hit = hit;
    while (hit < hits.rows_size() && std::cmp_equal(hits.rows(hit), row)) ++hit;
    if ((hit > first_hit || matches_every_line_) == flags_.invert) continue;
    ++selected;
    if (!PrintsLines()) continue;

    const Line& line = cursor.Seek(row);
    matches.clear();
    for (int i = first_hit; i < hit && NeedsMatches(); ++i) {
      const std::string_view searched = changed.empty() ? line.Text() : changed[row];
      const uint32_t start = hits.starts(i);
      const uint32_t end = hits.ends(i);
      if (start > end || end > searched.size()) {
        result.text.resize(old_size);
        return false;
      }
      if (start == end) continue;  // As in grep, it selects its line but is not shown.
      matches.push_back({searched.substr(start, end - start), start, LabelOf(hits, i)});
    }
    if (flags_.only_matching) {
      for (const Match& match : matches) AppendMatch(chunk.file, line, match, result.text);
    } else if (json_) {
      AppendJsonLine(chunk.file, line, matches, result.text);
    } else {
      AppendLine(chunk.file, line, matches, result.text);
    }
  }
  result.selected_lines += selected;
  return true;
}

std::string SearchFormat::Count(std::string_view file, int64_t count) const {
  std::string out;
  if (json_) {
    JsonLine(out).Bytes("file", file).Number("count", count).End();
    return out;
  }
  AppendFile(file, out);
  AppendDecimal(count, out);
  return out + '\n';
}

std::string SearchFormat::FileName(std::string_view file) const {
  std::string out;
  if (json_) {
    JsonLine(out).Bytes("file", file).End();
    return out;
  }
  colors_.file.Append(file, out);
  return out + '\n';
}

void SearchFormat::AppendLine(std::string_view file, const Line& line,
                              std::span<const Match> matches, std::string& out) const {
  AppendPrefix(file, line.number, line.offset, out);
  size_t done = 0;
  const std::optional<size_t> place = matches.empty() ? std::nullopt : PlaceOfText(line);
  for (const Match& match : matches) {
    if (!place.has_value()) break;
    // The matches of a set on the server may overlap. They come in order of their ends.
    const size_t start = std::max(done, *place + static_cast<size_t>(match.start));
    const size_t end = *place + match.start + match.text.size();
    if (end <= start) continue;
    out += line.bytes.substr(done, start - done);
    colors_.match.Append(line.bytes.substr(start, end - start), out);
    done = end;
  }
  out += line.bytes.substr(done);
  if (!line.bytes.ends_with('\n')) out += '\n';
}

void SearchFormat::AppendJsonLine(std::string_view file, const Line& line,
                                  std::span<const Match> matches, std::string& out) const {
  JsonLine json(out);
  json.Bytes("file", file).Number("line", line.number).Number("offset", line.TextOffset());
  json.Row(line).BeginArray("matches");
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
  const int64_t offset = line.TextOffset() + (line.record == nullptr ? match.start : 0);
  if (!json_) {
    AppendPrefix(file, line.number, offset, out);
    colors_.match.Append(match.text, out);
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
  AppendFile(file, out);
  if (flags_.line_number) AppendNumber(colors_.line_number, number, out);
  if (flags_.byte_offset) AppendNumber(colors_.byte_offset, offset, out);
}

void SearchFormat::AppendFile(std::string_view file, std::string& out) const {
  if (!flags_.with_filename) return;
  colors_.file.Append(file, out);
  colors_.separator.Append(":", out);
}

void SearchFormat::AppendNumber(const Color& color, int64_t number, std::string& out) const {
  out += color.start;
  AppendDecimal(number, out);
  out += color.end;
  colors_.separator.Append(":", out);
}

}  // namespace warpstring::cli
