#include "client/cli/query.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/input_options.h"
#include "client/cli/json.h"
#include "client/cli/regex_traits.h"
#include "client/cli/send.h"

namespace warpstring::cli {
namespace {

// False in doubt, as escapes, flags and the names of groups and classes have such letters too.
bool HasLowerCaseLetter(const std::string& pattern) {
  return pattern.find_first_of("\\:") == std::string::npos && !absl::StrContains(pattern, "(?") &&
         std::ranges::any_of(pattern, absl::ascii_islower);
}

}  // namespace

absl::StatusOr<Query> Query::Create(const Arguments& arguments) {
  MatchFlags flags = arguments.match;
  if (arguments.set_name.has_value()) return Query({.set_name = *arguments.set_name}, flags);
  absl::StatusOr<PatternList> list = ReadPatterns(arguments.patterns, arguments.pattern_files);
  if (!list.ok()) return list.status();
  if (list->matches_every_line && flags.whole_word) {
    return absl::InvalidArgumentError("an empty pattern cannot go with -w");
  }
  const auto not_utf8 = std::ranges::find_if_not(list->texts, IsUtf8);
  if (not_utf8 != list->texts.end()) {
    const std::string origin = list->Origin(not_utf8 - list->texts.begin());
    if (!flags.fixed_strings) {
      return absl::InvalidArgumentError(
          origin + R"(: the regex is not UTF-8; convert it, or write \xHH and add --binary)");
    }
    if (arguments.command == Command::kReplace && !flags.binary) {
      return absl::InvalidArgumentError(
          origin +
          ": the pattern is not UTF-8, so it would miss the same text in UTF-8; convert it with "
          "iconv, or add --binary to match just its bytes");
    }
    flags.binary = true;
  }
  Query query(*std::move(list), flags);
  query.needs_upper_case_ =
      !flags.ignore_case && arguments.steps.empty() && ReadsUpperCase(arguments);
  return query;
}

Query::Query(PatternList list, const MatchFlags& flags)
    : list_(std::move(list)),
      flags_(flags),
      stray_bytes_(flags.binary ? StrayBytes() : StrayBytes(list_, flags)),
      set_(Message()),
      bytes_set_(flags.fixed_strings ? v1::Patterns() : Message(/*as_bytes=*/true)) {}

v1::Patterns Query::Message(bool as_bytes) const {
  v1::Patterns patterns;
  if (!list_.set_name.empty()) patterns.set_name(list_.set_name);
  if (list_.texts.empty()) return patterns;
  patterns.set_ignore_case(flags_.ignore_case);
  patterns.set_whole_word(flags_.whole_word);
  const bool binary = as_bytes || flags_.binary;
  patterns.set_binary(binary && !flags_.fixed_strings);
  for (const std::string& text : list_.texts) {
    if (!flags_.fixed_strings) {
      patterns.add_regexes(text);
    } else if (!binary && (flags_.ignore_case || flags_.whole_word)) {
      patterns.add_literals(text);
    } else {
      patterns.add_binary_literals(text);
    }
  }
  return patterns;
}

absl::StatusOr<v1::SearchResponse> Query::Search(const Client& client, v1::SearchRequest request,
                                                 bool as_bytes,
                                                 const client::CallOptions& options) const {
  const bool is_named = !list_.set_name.empty();
  if (is_named) request.mutable_patterns()->set_name(list_.set_name);
  absl::StatusOr<v1::SearchResponse> response =
      is_named ? client.Search(request, options) : client.Search(request, set(as_bytes), options);
  if (!response.ok()) return NamePattern(response.status());
  return response;
}

absl::StatusOr<v1::SearchResponse> Query::Search(const Client& client, v1::SearchRequest request,
                                                 const RowGroup& group,
                                                 const std::stop_token& stop) const {
  *request.mutable_input() = group.input;
  absl::StatusOr<v1::SearchResponse> response =
      Search(client, std::move(request), group.as_bytes, {.stop = stop});
  if (!response.ok()) return group.InChunk(response.status());
  return response;
}

absl::StatusOr<v1::SearchResponse> Query::Search(const Client& client, v1::SearchRequest request,
                                                 const Chunk& chunk,
                                                 const std::stop_token& stop) const {
  const auto search = [this](const Client& server, v1::SearchRequest with_rows,
                             const client::CallOptions& options) {
    return Search(server, std::move(with_rows), /*as_bytes=*/false, options);
  };
  return Send(client, search, std::move(request), chunk, {.stop = stop});
}

absl::Status Query::DoubtEmptyMatches(const Client& client) {
  constexpr std::string_view kTwoBytes = "é";
  if (!stray_bytes_.Judge("\xFF").as_bytes) return absl::OkStatus();
  v1::SearchRequest request;
  request.mutable_input()->add_blobs(std::string(kTwoBytes));
  const absl::StatusOr<v1::SearchResponse> response =
      Search(client, request, /*as_bytes=*/true, {});
  if (!response.ok()) return response.status();
  for (int i = 0; i < std::min(response->starts_size(), response->ends_size()); ++i) {
    if (response->starts(i) == 1 && response->ends(i) == 1) stray_bytes_.DoubtEmptyMatches();
  }
  return absl::OkStatus();
}

absl::Status Query::NamePattern(const absl::Status& error) const {
  const std::optional<v1::ErrorDetail> detail = client::GetErrorDetail(error);
  if (!detail.has_value() || detail->has_row()) return error;
  if (detail->reason() == "UNKNOWN_SET_NAME") {
    return absl::NotFoundError("the server has no pattern set '" +
                               absl::Utf8SafeCEscape(list_.set_name) +
                               "'; `warpstring info` lists them");
  }
  const bool is_about_one = absl::StartsWith(detail->field(), "patterns") ||
                            absl::EndsWith(detail->field(), "].replace.replacements");
  if (!is_about_one || !detail->has_index() ||
      static_cast<size_t>(detail->index()) >= list_.texts.size()) {
    return error;
  }
  return {error.code(), list_.Origin(detail->index()) + ": " + detail->message()};
}

void Query::Warn(const Output& output) const {
  const auto lower =
      needs_upper_case_ ? std::ranges::find_if(list_.texts, HasLowerCaseLetter) : list_.texts.end();
  if (lower != list_.texts.end()) {
    output.Warn(list_.Origin(lower - list_.texts.begin()) +
                ": sequences are read as upper case, which its lower-case letters never match; "
                "give -i or --keep-case");
  }
  for (size_t index = 0; index < list_.texts.size(); ++index) {
    const std::string& text = list_.texts[index];
    if (list_.sources[index].file >= 0 && text.find_first_not_of(" \t") == std::string::npos) {
      output.Warn(list_.Origin(index) + ": the line looks blank, but its spaces are a pattern");
    }
    if (flags_.fixed_strings || !ScanRegex(text).has_grep_word_edge) continue;
    output.Warn(list_.Origin(index) +
                R"(: \< and \> match a plain < and >; write \b for the edge of a word)");
  }
}

absl::StatusOr<int> Query::ListCpuPatterns(const Client& client, bool json, Output& output) const {
  const absl::StatusOr<v1::SearchResponse> response = Search(client, {}, /*as_bytes=*/false, {});
  if (!response.ok()) return response.status();
  std::map<size_t, std::string> in_order;
  for (const auto& entry : response->cpu_patterns()) in_order[entry.first] = entry.second;
  std::string text;
  for (const auto& [index, reason] : in_order) {
    const bool is_known = index < list_.texts.size();
    const std::string origin = is_known ? list_.Origin(index) : absl::StrCat("pattern ", index + 1);
    if (!json) {
      absl::StrAppend(&text, origin, ": ", reason, "\n");
      continue;
    }
    JsonLine line(text);
    line.Bytes("origin", origin);
    if (is_known) line.Bytes("pattern", list_.texts[index]);
    line.Bytes("reason", reason).End();
  }
  output.Write(text);
  return kExitOk;
}

}  // namespace warpstring::cli
