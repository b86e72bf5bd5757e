#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/cli/colors.h"
#include "client/cli/commands.h"
#include "client/cli/joiner.h"
#include "client/cli/query.h"
#include "client/cli/remote.h"
#include "client/cli/routing.h"
#include "client/cli/search_format.h"

namespace warpstring::cli {
namespace {

// Counts the rows of a group's reply within the chunk. False if the reply does not fit the group.
bool Renumber(const RowGroup& group, v1::SearchResponse& response) {
  for (uint32_t& row : *response.mutable_rows()) {
    if (row >= group.rows.size()) return false;
    row = group.rows[row];
  }
  return response.row_count() == std::ssize(group.rows);
}

// Of two replies that have no row in common.
v1::SearchResponse Interleave(const std::array<v1::SearchResponse, 2>& replies) {
  v1::SearchResponse whole;
  std::array<int, 2> next = {};
  const auto has_more = [&](int side) { return next[side] < replies[side].rows_size(); };
  while (has_more(0) || has_more(1)) {
    const bool first =
        !has_more(1) || (has_more(0) && replies[0].rows(next[0]) < replies[1].rows(next[1]));
    const v1::SearchResponse& reply = replies[first ? 0 : 1];
    const int hit = next[first ? 0 : 1]++;
    whole.add_rows(reply.rows(hit));
    if (hit < reply.pattern_ids_size()) whole.add_pattern_ids(reply.pattern_ids(hit));
    if (hit < reply.starts_size()) whole.add_starts(reply.starts(hit));
    if (hit < reply.ends_size()) whole.add_ends(reply.ends(hit));
  }
  whole.set_row_count(replies[0].row_count() + replies[1].row_count());
  return whole;
}

class SearchCommand : public RowCommand {
 public:
  SearchCommand(const Remote& remote, const Query& query, const Arguments& arguments, Colors colors)
      : remote_(remote),
        query_(query),
        flags_(arguments.search),
        format_(arguments.search, arguments.json, query.list().matches_every_line,
                std::move(colors)),
        request_(remote.WithSteps(v1::SearchRequest())) {
    request_.set_report(format_.NeedsMatches() ? v1::REPORT_MATCHES : v1::REPORT_ROWS);
    needs_changed_rows_ = (format_.PrintsMatches() && !request_.steps().empty()) ||
                          (query.stray_bytes().Matter() && !remote.StepsKeepLayout());
  }

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    ChangedRows changed;
    if (needs_changed_rows_) {
      absl::Status status = remote_.ApplySteps(chunk, stop, changed);
      if (!status.ok()) return status;
    }
    const absl::StatusOr<Routing> routing = Route(chunk, changed.rows(), query_.stray_bytes());
    if (!routing.ok()) return routing.status();
    const absl::StatusOr<v1::SearchResponse> response =
        routing->groups.empty() ? query_.Search(remote_.client(), request_, chunk, stop)
                                : SearchGroups(routing->groups, stop);
    if (!response.ok()) return response.status();
    if (!format_.AppendChunk(chunk, *response, changed.rows(), result)) return MismatchedReply();
    result.warning = routing->Warning(chunk);
    return absl::OkStatus();
  }

  Flow Emit(const Chunk& chunk, const ChunkResult& result, Output& output) override {
    if (chunk.format != nullptr && JoinsFiles()) header_ += joiner_.Start(chunk);
    if (result.selected_lines == 0) return Flow::kContinue;
    selected_any_ = true;
    if (flags_.quiet) return Flow::kStop;
    if (flags_.files_with_matches) {
      output.Write(format_.FileName(chunk.file));
      return Flow::kSkipFile;
    }
    selected_in_file_ += result.selected_lines;
    output.Write(std::exchange(header_, {}).append(joiner_.Before(result.text)));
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
  bool JoinsFiles() const override { return format_.PrintsBareLines(); }
  bool ReadsFolders() const override { return flags_.recursive; }

  bool selected_any() const { return selected_any_; }

 private:
  absl::StatusOr<v1::SearchResponse> SearchGroups(const std::vector<RowGroup>& groups,
                                                  const std::stop_token& stop) const {
    std::array<v1::SearchResponse, 2> replies;
    for (const RowGroup& group : groups) {
      absl::StatusOr<v1::SearchResponse> reply =
          query_.Search(remote_.client(), request_, group, stop);
      if (!reply.ok()) return reply.status();
      if (!Renumber(group, *reply)) return MismatchedReply();
      replies[group.as_bytes ? 1 : 0] = *std::move(reply);
    }
    return Interleave(replies);
  }

  const Remote& remote_;
  const Query& query_;
  SearchFlags flags_;
  SearchFormat format_;
  v1::SearchRequest request_;
  bool needs_changed_rows_ = false;
  int64_t selected_in_file_ = 0;
  bool selected_any_ = false;
  Joiner joiner_;
  std::string header_;  // Written with the first selected record.
};

}  // namespace

absl::StatusOr<int> RunSearch(const Arguments& arguments, Output& output) {
  const SearchFlags& flags = arguments.search;
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  absl::StatusOr<Colors> colors = Colors::Choose(arguments.color, output.result_fd());
  if (!colors.ok()) return colors.status();
  // The original line is printed, and positions in the changed one may not fit it.
  if (!flags.only_matching && !remote->StepsKeepLayout()) colors->match = {};
  const absl::StatusOr<Query> query = Query::Create(arguments);
  if (!query.ok()) return query.status();
  query->Warn(output);
  if (flags.cpu_patterns) return query->ListCpuPatterns(remote->client(), arguments.json, output);
  // Where no line can be selected, grep reads nothing and prints nothing, not even a count.
  const PatternList& patterns = query->list();
  if (patterns.set_name.empty() && patterns.texts.empty() &&
      patterns.matches_every_line == flags.invert) {
    return kExitNo;
  }

  SearchCommand command(*remote, *query, arguments, *std::move(colors));
  absl::StatusOr<int> exit_status = remote->Stream(arguments, command, output);
  if (flags.quiet && command.selected_any()) return kExitOk;
  if (!exit_status.ok() || *exit_status != kExitOk) return exit_status;
  return command.selected_any() ? kExitOk : kExitNo;
}

}  // namespace warpstring::cli
