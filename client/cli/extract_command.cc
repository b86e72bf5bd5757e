#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/query.h"
#include "client/cli/remote.h"
#include "client/cli/routing.h"

namespace warpstring::cli {
namespace {

// A key of the output. Groups may share a name, as the branches of an alternation often do.
struct ExtractedField {
  std::string key;
  std::vector<int> groups;  // Counted from 0.
};

// An unnamed group goes by its number.
std::vector<ExtractedField> FieldsOfRule(const v1::GroupNames& names) {
  std::vector<ExtractedField> fields;
  std::map<std::string, size_t> places;
  for (int group = 0; group < names.names_size(); ++group) {
    std::string key = names.names(group).empty() ? absl::StrCat(group + 1) : names.names(group);
    const size_t place = places.try_emplace(key, fields.size()).first->second;
    if (place == fields.size()) fields.push_back({.key = std::move(key)});
    fields[place].groups.push_back(group);
  }
  return fields;
}

// A reply with each row's first rule and its groups, read in order of rows.
class RuleHits {
 public:
  // `group` says which of the chunk's rows were sent, or is null for all.
  RuleHits(v1::SearchResponse reply, const RowGroup* group)
      : reply_(std::move(reply)), group_(group) {
    for (const auto& entry : reply_.group_names()) {
      fields_[entry.first] = FieldsOfRule(entry.second);
    }
  }

  bool Fits(const Chunk& chunk) const {
    const int64_t rows = group_ != nullptr ? std::ssize(group_->rows) : chunk.row_count;
    const int hits = reply_.rows_size();
    const auto& offsets = reply_.group_offsets();
    return reply_.row_count() == rows && reply_.pattern_ids_size() == hits &&
           std::all_of(reply_.rows().begin(), reply_.rows().end(),
                       [rows](uint32_t row) { return row < rows; }) &&
           offsets.size() == hits + 1 && std::is_sorted(offsets.begin(), offsets.end()) &&
           std::cmp_equal(offsets[hits], reply_.group_starts_size()) &&
           reply_.group_ends_size() == reply_.group_starts_size();
  }

  bool IsAt(int64_t row) const {
    if (hit_ == reply_.rows_size()) return false;
    return row == (group_ != nullptr ? group_->rows[reply_.rows(hit_)] : reply_.rows(hit_));
  }
  void Advance() { ++hit_; }

  uint32_t rule() const { return reply_.pattern_ids(hit_); }

  std::optional<std::string_view> label() const {
    const auto found = reply_.labels().find(rule());
    if (found == reply_.labels().end()) return std::nullopt;
    return found->second;
  }

  // False if the groups do not lie in `text`.
  bool AppendFields(std::string_view text, JsonLine& json) const {
    const auto fields = fields_.find(rule());
    if (fields == fields_.end()) return true;
    const auto first = static_cast<int>(reply_.group_offsets(hit_));
    const int count = static_cast<int>(reply_.group_offsets(hit_ + 1)) - first;
    for (const auto& [key, groups] : fields->second) {
      if (groups.back() >= count) return false;
      const auto group = std::ranges::find_if(
          groups, [&](int each) { return reply_.group_starts(first + each) >= 0; });
      if (group == groups.end()) {
        json.Null(key);
        continue;
      }
      const int32_t start = reply_.group_starts(first + *group);
      const int32_t end = reply_.group_ends(first + *group);
      if (start > end || end > std::ssize(text)) return false;
      json.Bytes(key, text.substr(start, end - start));
    }
    return true;
  }

 private:
  v1::SearchResponse reply_;
  const RowGroup* group_;
  std::map<uint32_t, std::vector<ExtractedField>> fields_;
  int hit_ = 0;
};

class ExtractCommand : public RowCommand {
 public:
  ExtractCommand(const Remote& remote, const Query& query, bool with_origin)
      : remote_(remote),
        query_(query),
        with_origin_(with_origin),
        request_(remote.WithSteps(v1::SearchRequest())) {
    request_.set_report(v1::REPORT_FIRST_PATTERN);
    request_.set_groups(true);
  }

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    ChangedRows changed;
    if (!request_.steps().empty()) {
      if (absl::Status status = remote_.ApplySteps(chunk, stop, changed); !status.ok()) {
        return status;
      }
    }
    const absl::StatusOr<Routing> routing = Route(chunk, changed.rows(), query_.stray_bytes());
    if (!routing.ok()) return routing.status();
    absl::StatusOr<std::vector<RuleHits>> replies = FindRules(chunk, routing->groups, stop);
    if (!replies.ok()) return replies.status();
    if (!AppendRecords(chunk, changed.rows(), *replies, result)) return MismatchedReply();
    result.warning = routing->Warning(chunk);
    return absl::OkStatus();
  }

  Flow Emit(const Chunk& chunk, const ChunkResult& result, Output& output) override {
    matched_any_ |= result.selected_lines > 0;
    return RowCommand::Emit(chunk, result, output);
  }

  bool matched_any() const { return matched_any_; }

 private:
  absl::StatusOr<std::vector<RuleHits>> FindRules(const Chunk& chunk,
                                                  const std::vector<RowGroup>& groups,
                                                  const std::stop_token& stop) const {
    std::vector<RuleHits> replies;
    if (groups.empty()) {
      absl::StatusOr<v1::SearchResponse> reply =
          query_.Search(remote_.client(), request_, chunk, stop);
      if (!reply.ok()) return reply.status();
      replies.emplace_back(*std::move(reply), nullptr);
    }
    for (const RowGroup& group : groups) {
      absl::StatusOr<v1::SearchResponse> reply =
          query_.Search(remote_.client(), request_, group, stop);
      if (!reply.ok()) return reply.status();
      replies.emplace_back(*std::move(reply), &group);
    }
    return replies;
  }

  bool AppendRecords(const Chunk& chunk, std::span<const std::string_view> changed,
                     std::vector<RuleHits>& replies, ChunkResult& result) const {
    if (!std::ranges::all_of(replies, [&](const RuleHits& hits) { return hits.Fits(chunk); })) {
      return false;
    }
    std::string records;
    int64_t matched = 0;
    LineCursor cursor(chunk);
    for (int64_t row = 0; row < chunk.row_count; ++row) {
      for (RuleHits& hits : replies) {
        if (!hits.IsAt(row)) continue;
        JsonLine json(records);
        if (with_origin_) {
          json.Bytes("file", chunk.file).Number("line", chunk.LineOf(row));
          json.Number("pattern_id", hits.rule());
          if (const auto label = hits.label()) json.Bytes("label", *label);
          json.BeginObject("groups");
        }
        if (!hits.AppendFields(changed.empty() ? cursor.Seek(row).Text() : changed[row], json)) {
          return false;
        }
        if (with_origin_) json.EndObject();
        json.End();
        hits.Advance();
        ++matched;
      }
    }
    result.text += records;
    result.selected_lines += matched;
    return true;
  }

  const Remote& remote_;
  const Query& query_;
  bool with_origin_;
  v1::SearchRequest request_;
  bool matched_any_ = false;
};

}  // namespace

absl::StatusOr<int> RunExtract(const Arguments& arguments, Output& output) {
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  const absl::StatusOr<Query> query = Query::Create(arguments);
  if (!query.ok()) return query.status();
  const PatternList& patterns = query->list();
  if (patterns.matches_every_line) {
    return absl::InvalidArgumentError("extract cannot take an empty pattern");
  }
  if (patterns.texts.empty() && patterns.set_name.empty()) {
    return absl::InvalidArgumentError("the pattern files are empty, so nothing would be extracted");
  }
  query->Warn(output);
  ExtractCommand command(*remote, *query, arguments.json);
  absl::StatusOr<int> exit_status = remote->Stream(arguments, command, output);
  if (!exit_status.ok() || *exit_status != kExitOk) return exit_status;
  return command.matched_any() ? kExitOk : kExitNo;
}

}  // namespace warpstring::cli
