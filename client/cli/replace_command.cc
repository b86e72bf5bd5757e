#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/query.h"
#include "client/cli/regex_traits.h"
#include "client/cli/remote.h"
#include "client/cli/requests.h"
#include "client/cli/rewrite_command.h"
#include "client/cli/routing.h"
#include "client/lib/server_errors.h"
#include "client/lib/utf8.h"

namespace warpstring::cli {
namespace {

// Chunks shrink as replacements grow, so that a chunk's result stays below this even if every byte
// is a match.
constexpr size_t kMostResultBytes = size_t{64} << 20;

size_t ChunkBytes(const Arguments& arguments) {
  size_t longest = arguments.mask.value_or("").size();
  for (const std::string& text : arguments.replacements) longest = std::max(longest, text.size());
  return std::clamp<size_t>(kMostResultBytes / (longest + 1), 1, ReadLimits().chunk_bytes);
}

absl::Status Refuse(std::string_view doubt, int64_t row) {
  v1::ErrorDetail detail;
  detail.set_row(row);
  return client::DetailedError(
      absl::StatusCode::kFailedPrecondition,
      std::string(doubt) +
          ", so a match could be left in it; convert the input with iconv, or add --binary to "
          "match every line as bytes",
      detail);
}

// UTF-16 with no byte order mark is valid UTF-8 if its text is ASCII, and no pattern would match
// it.
bool StartsLikeUtf16(std::string_view text) {
  text = text.substr(0, 16);
  for (size_t i = 1; i < text.size(); ++i) {
    if ((text[i] == '\0') == (text[i - 1] == '\0')) return false;
  }
  return text.size() >= 4;
}

void WarnOfWordEdges(const PatternList& patterns, const Output& output) {
  for (size_t index = 0; index < patterns.texts.size(); ++index) {
    if (!ScanRegex(patterns.texts[index]).has_punctuation_at_an_end) continue;
    output.Warn(
        patterns.Origin(index) +
        R"(: -w puts \b at both ends, so punctuation there only matches beside a letter or digit)");
  }
}

class ReplaceCommand : public RewriteCommand {
 public:
  ReplaceCommand(const Remote& remote, const Query& query, const v1::Step& step,
                 const Arguments& arguments)
      : RewriteCommand(arguments.json),
        binary_(arguments.match.binary),
        remote_(remote),
        query_(query),
        request_(remote.WithSteps(v1::TransformRequest())) {
    *request_.add_steps() = step;
  }

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    if (chunk.offset == 0 && !binary_ && StartsLikeUtf16(chunk.bytes)) {
      return Refuse("the line looks like UTF-16", 0);
    }
    const absl::StatusOr<Routing> routing = RouteChunk(chunk, stop);
    if (!routing.ok()) return routing.status();
    if (!routing->doubt.empty()) return Refuse(routing->doubt, routing->doubtful_row);
    if (!routing->groups.empty()) return ProcessGroups(chunk, routing->groups, stop, result);

    client::CallOptions options = Remote::On(chunk, stop);
    options.replace_sets = {query_.set(/*as_bytes=*/false)};
    ChangedRows replaced;
    absl::Status status =
        replaced.Take(remote_.client().Transform(request_, options), chunk.row_count);
    if (status.ok()) AppendRows(chunk, replaced.rows(), result);
    return status;
  }

 private:
  absl::StatusOr<Routing> RouteChunk(const Chunk& chunk, const std::stop_token& stop) const {
    ChangedRows seen;
    if (query_.stray_bytes().Matter() && !remote_.StepsKeepLayout()) {
      if (absl::Status status = remote_.ApplySteps(chunk, stop, seen); !status.ok()) return status;
    }
    return Route(chunk, seen.rows(), query_.stray_bytes());
  }

  absl::Status ProcessGroups(const Chunk& chunk, const std::vector<RowGroup>& groups,
                             const std::stop_token& stop, ChunkResult& result) const {
    std::array<ChangedRows, 2> replies;
    std::vector<std::string_view> rows(chunk.row_count);
    for (const RowGroup& group : groups) {
      v1::TransformRequest request = request_;
      *request.mutable_input() = group.input;
      const client::CallOptions options = {.stop = stop,
                                           .replace_sets = {query_.set(group.as_bytes)}};
      ChangedRows& replaced = replies[group.as_bytes ? 1 : 0];
      const absl::Status status =
          replaced.Take(remote_.client().Transform(request, options), std::ssize(group.rows));
      if (!status.ok()) return group.InChunk(status);
      for (size_t i = 0; i < group.rows.size(); ++i) rows[group.rows[i]] = replaced.rows()[i];
    }
    AppendRows(chunk, rows, result);
    return absl::OkStatus();
  }

  bool binary_;
  const Remote& remote_;
  const Query& query_;
  v1::TransformRequest request_;
};

}  // namespace

absl::StatusOr<v1::Step> MakeReplaceStep(const Arguments& arguments, const PatternList& patterns) {
  // Either is most likely an unset variable or a truncated file, and would redact nothing.
  if (patterns.matches_every_line) {
    return absl::InvalidArgumentError("replace cannot take an empty pattern");
  }
  if (patterns.texts.empty()) {
    return absl::InvalidArgumentError("the pattern files are empty, so nothing would be replaced");
  }
  v1::Step step;
  v1::Replace& replace = *step.mutable_replace();
  if (arguments.mask.has_value()) {
    if (arguments.mask->empty() || !client::IsUtf8(*arguments.mask)) {
      return absl::InvalidArgumentError("--mask needs a character in UTF-8, such as '*'");
    }
    replace.add_replacements()->set_mask(*arguments.mask);
    return step;
  }
  const size_t count = arguments.replacements.size();
  if (count != 1 && count != patterns.texts.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("give --with once, or once for each pattern: there are ", count, " for ",
                     patterns.texts.size()));
  }
  for (const std::string& text : arguments.replacements) replace.add_replacements()->set_data(text);
  return step;
}

absl::StatusOr<int> RunReplace(const Arguments& arguments, Output& output) {
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  absl::StatusOr<Query> query = Query::Create(arguments);
  if (!query.ok()) return query.status();
  const absl::StatusOr<v1::Step> step = MakeReplaceStep(arguments, query->list());
  if (!step.ok()) return step.status();
  query->Warn(output);
  if (arguments.match.whole_word && !arguments.match.fixed_strings)
    WarnOfWordEdges(query->list(), output);
  // A search's error has the index of a bad pattern, where a step's has that of the step.
  absl::Status checked = query->Search(remote->client(), {}, /*as_bytes=*/false, {}).status();
  if (!checked.ok()) return checked;
  if (absl::Status status = query->DoubtEmptyMatches(remote->client()); !status.ok()) return status;
  ReplaceCommand command(*remote, *query, *step, arguments);
  return remote->Stream(arguments.files, command, output, ChunkBytes(arguments));
}

}  // namespace warpstring::cli
