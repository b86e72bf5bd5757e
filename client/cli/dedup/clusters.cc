#include "client/cli/dedup/clusters.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "client/cli/numbers.h"

namespace warpstring::cli::dedup {

void Clusters::Add(const Chunk& chunk, int64_t row, const std::optional<Index::Match>& match) {
  const int64_t number = chunk.LineOf(row);
  if (files_.empty() || files_.back().first_line + number <= lines_ ||
      files_.back().name != chunk.file) {
    files_.push_back({lines_, std::string(chunk.file)});
  }
  lines_ = files_.back().first_line + number;
  if (match.has_value()) {
    duplicates_.push_back({lines_ - 1, *match});
  } else {
    kept_.push_back(lines_ - 1);
  }
}

void Clusters::Write(bool json, bool with_files, Output& output) {
  constexpr size_t kWriteBytes = size_t{1} << 20;
  std::ranges::sort(duplicates_, {},
                    [](const Duplicate& each) { return std::pair(each.match.kept, each.line); });
  std::string text;
  for (auto next = duplicates_.begin(); next != duplicates_.end();) {
    const uint32_t kept = next->match.kept;
    const auto end = std::find_if(next, duplicates_.end(),
                                  [&](const Duplicate& each) { return each.match.kept != kept; });
    if (json) {
      JsonLine line(text);
      AppendPlace(kept_[kept], line);
      line.BeginArray("duplicates");
      for (; next != end; ++next) {
        AppendPlace(next->line, line.BeginObject(""));
        line.Real("similarity", std::round(1000 * Similarity(next->match.agreement)) / 1000);
        line.EndObject();
      }
      line.EndArray().End();
    } else {
      AppendPlace(kept_[kept], with_files, text);
      for (; next != end; ++next) AppendPlace(next->line, with_files, text.append("\t"));
      text += '\n';
    }
    if (text.size() >= kWriteBytes) output.Write(std::exchange(text, {}));
  }
  output.Write(text);
}

const Clusters::File& Clusters::FileOf(int64_t line) const {
  return *(std::ranges::upper_bound(files_, line, {}, &File::first_line) - 1);
}

void Clusters::AppendPlace(int64_t line, bool with_file, std::string& out) const {
  const File& file = FileOf(line);
  if (with_file) out.append(file.name).append(":");
  AppendDecimal(line - file.first_line + 1, out);
}

void Clusters::AppendPlace(int64_t line, JsonLine& json) const {
  const File& file = FileOf(line);
  json.Bytes("file", file.name).Number("line", line - file.first_line + 1);
}

}  // namespace warpstring::cli::dedup
