#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "client/cli/commands.h"
#include "client/cli/pattern_list.h"
#include "client/cli/remote.h"
#include "client/cli/search_format.h"

namespace warpstring::cli {
namespace {

v1::Patterns ToMessage(const PatternList& list) {
  v1::Patterns patterns;
  for (const std::string& literal : list.literals) patterns.add_binary_literals(literal);
  return patterns;
}

std::span<const uint32_t> View(const google::protobuf::RepeatedField<uint32_t>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

std::vector<std::string_view> RowsOf(const Chunk& chunk) {
  std::vector<std::string_view> rows(chunk.row_count);
  LineCursor cursor(chunk);
  for (int64_t row = 0; row < chunk.row_count; ++row) rows[row] = cursor.Seek(row).Text();
  return rows;
}

class SearchCommand : public RowCommand {
 public:
  SearchCommand(const Remote& remote, const Arguments& arguments, const PatternList& patterns)
      : remote_(remote),
        flags_(arguments.search),
        patterns_(patterns),
        set_(ToMessage(patterns)),
        format_(arguments.search, arguments.json, patterns) {
    request_.set_report(format_.NeedsMatches() ? v1::REPORT_MATCHES : v1::REPORT_ROWS);
    if (IsNamed()) request_.mutable_patterns()->set_name(patterns.set_name);
  }

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    const v1::SearchRequest request = remote_.WithSteps(request_);
    const absl::StatusOr<v1::SearchResponse> response =
        IsNamed() ? remote_.client().Search(request, Remote::On(chunk, stop))
                  : remote_.client().Search(request, set_, Remote::On(chunk, stop));
    if (!response.ok()) return NamePattern(response.status());
    if (!IsNamed() || response->starts().empty()) return Append(chunk, *response, {}, result);
    if (request.steps().empty()) return AppendNamed(chunk, *response, RowsOf(chunk), result);
    // The matches are in the changed lines.
    const absl::StatusOr<v1::TransformResponse> changed = remote_.client().Transform(
        remote_.WithSteps(v1::TransformRequest()), Remote::On(chunk, stop));
    if (!changed.ok()) return changed.status();
    const absl::StatusOr<std::vector<std::string_view>> rows = client::ViewRows(changed->output());
    return rows.ok() ? AppendNamed(chunk, *response, *rows, result) : MismatchedReply();
  }

  Flow Emit(const Chunk& chunk, const ChunkResult& result, Output& output) override {
    if (result.selected_lines == 0) return Flow::kContinue;
    selected_any_ = true;
    if (flags_.quiet) return Flow::kStop;
    if (flags_.files_with_matches) {
      output.Write(format_.FileName(chunk.file));
      return Flow::kSkipFile;
    }
    selected_in_file_ += result.selected_lines;
    output.Write(result.text);
    return Flow::kContinue;
  }

  void EndFile(std::string_view file, Output& output) override {
    const int64_t count = std::exchange(selected_in_file_, 0);
    if (flags_.count && !flags_.quiet && !flags_.files_with_matches) {
      output.Write(format_.Count(file, count));
    }
  }

  bool WritesForEachLine() const override { return format_.PrintsLines(); }

  bool selected_any() const { return selected_any_; }

 private:
  bool IsNamed() const { return !patterns_.set_name.empty(); }

  absl::Status Append(const Chunk& chunk, const v1::SearchResponse& response, Hits hits,
                      ChunkResult& result) const {
    hits.rows = View(response.rows());
    hits.pattern_ids = View(response.pattern_ids());
    hits.starts = View(response.starts());
    if (response.row_count() != chunk.row_count || !format_.Fits(chunk, hits)) {
      return MismatchedReply();
    }
    format_.AppendChunk(chunk, hits, result);
    return absl::OkStatus();
  }

  // Cuts the text of each match out of the rows that were searched.
  absl::Status AppendNamed(const Chunk& chunk, const v1::SearchResponse& response,
                           const std::vector<std::string_view>& rows, ChunkResult& result) const {
    const int count = response.rows_size();
    if (response.starts_size() != count || response.ends_size() != count ||
        response.pattern_ids_size() != count) {
      return MismatchedReply();
    }
    std::vector<std::string_view> texts(count);
    std::vector<std::string_view> labels(count);
    for (int i = 0; i < count; ++i) {
      const uint32_t row = response.rows(i);
      const uint32_t start = response.starts(i);
      const uint32_t end = response.ends(i);
      if (row >= rows.size() || start > end || end > rows[row].size()) return MismatchedReply();
      texts[i] = rows[row].substr(start, end - start);
      const auto label = response.labels().find(response.pattern_ids(i));
      if (label != response.labels().end()) labels[i] = label->second;
    }
    return Append(chunk, response, {.texts = texts, .labels = labels}, result);
  }

  // If the server refused the set or one pattern, says which.
  absl::Status NamePattern(const absl::Status& error) const {
    const std::optional<v1::ErrorDetail> detail = client::GetErrorDetail(error);
    if (detail.has_value() && detail->reason() == "UNKNOWN_SET_NAME") {
      return absl::NotFoundError("the server has no pattern set '" +
                                 absl::Utf8SafeCEscape(patterns_.set_name) +
                                 "'; `warpstring info` lists them");
    }
    if (!detail.has_value() || !absl::StartsWith(detail->field(), "patterns") ||
        !detail->has_index() || static_cast<size_t>(detail->index()) >= patterns_.literals.size()) {
      return error;
    }
    return {error.code(), patterns_.Origin(detail->index()) + ": " + detail->message()};
  }

  const Remote& remote_;
  SearchFlags flags_;
  const PatternList& patterns_;
  client::PatternSet set_;
  SearchFormat format_;
  v1::SearchRequest request_;
  int64_t selected_in_file_ = 0;
  bool selected_any_ = false;
};

}  // namespace

absl::StatusOr<int> RunSearch(const Arguments& arguments, Output& output) {
  const SearchFlags& flags = arguments.search;
  const bool named = arguments.set_name.has_value();
  if (!flags.fixed_strings && !named) {
    return absl::InvalidArgumentError(
        "search has no regular expressions; add -F to search for the patterns as plain text");
  }
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  const absl::StatusOr<PatternList> patterns =
      named ? PatternList{.set_name = *arguments.set_name}
            : ReadPatterns(arguments.patterns, arguments.pattern_files);
  if (!patterns.ok()) return patterns.status();
  // Where no line can be selected, grep reads nothing and prints nothing, not even a count.
  if (!named && patterns->literals.empty() && patterns->matches_every_line == flags.invert) {
    return kExitNo;
  }

  SearchCommand command(*remote, arguments, *patterns);
  absl::StatusOr<int> exit_status = remote->Stream(arguments.files, command, output);
  if (flags.quiet && command.selected_any()) return kExitOk;
  if (!exit_status.ok() || *exit_status != kExitOk) return exit_status;
  return command.selected_any() ? kExitOk : kExitNo;
}

}  // namespace warpstring::cli
