#include "client/cli/pattern_list.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/formats/record_format.h"
#include "client/cli/read_whole.h"

namespace warpstring::cli {
namespace {

// Such a file would be one long pattern that quietly never matches.
bool EndsLinesWithCr(const Line& line) {
  return line.number == 1 && line.Ending().empty() &&
         line.Text().find('\r') != std::string_view::npos;
}

absl::Status ReadFile(const std::string& path, PatternList& list) {
  const auto file = static_cast<int>(list.files.size());
  list.files.push_back(DisplayName(path));
  return ReadWhole(path, {}, [&](const Chunk& chunk, FilePosition /*position*/) {
    LineCursor cursor(chunk);
    for (int64_t row = 0; row < chunk.row_count; ++row) {
      const Line& line = cursor.Seek(row);
      if (line.Text().empty()) continue;
      if (EndsLinesWithCr(line)) {
        return absl::InvalidArgumentError(list.files.back() + ": " + kLoneCrFault);
      }
      list.texts.emplace_back(line.Text());
      list.sources.push_back({.file = file, .line = line.number});
    }
    return absl::OkStatus();
  });
}

}  // namespace

std::string PatternList::Origin(size_t index) const {
  const Source& source = sources[index];
  return absl::StrCat(source.file < 0 ? "pattern " : files[source.file] + ":", source.line);
}

absl::StatusOr<PatternList> ReadPatterns(const std::vector<std::string>& words,
                                         const std::vector<std::string>& paths) {
  PatternList list;
  int64_t number = 0;
  for (const std::string& word : words) {
    for (const absl::string_view pattern : absl::StrSplit(word, '\n')) {
      ++number;
      if (pattern.empty()) {
        list.matches_every_line = true;
      } else {
        list.texts.emplace_back(pattern);
        list.sources.push_back({.line = number});
      }
    }
  }
  for (const std::string& path : paths) {
    if (absl::Status status = ReadFile(path, list); !status.ok()) return status;
  }
  return list;
}

}  // namespace warpstring::cli
