#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/formats/utf16.h"
#include "client/cli/key_file.h"
#include "client/cli/numbers.h"
#include "client/cli/query.h"
#include "client/cli/regex_traits.h"
#include "client/cli/remote.h"
#include "client/cli/requests.h"
#include "client/cli/rewrite_command.h"
#include "client/cli/routing.h"
#include "client/cli/send.h"
#include "client/lib/server_errors.h"
#include "client/lib/utf8.h"

namespace warpstring::cli {
namespace {

// Chunks shrink as replacements grow, so that a chunk's result stays below this even if every byte
// is a match.
constexpr size_t kMostResultBytes = size_t{64} << 20;

constexpr int kMostHexDigits = 64;

size_t ChunkBytes(const v1::Replace& replace) {
  size_t longest = 0;
  for (const v1::Replacement& each : replace.replacements()) {
    const size_t pseudonym =
        each.has_pseudonym() ? each.pseudonym().prefix().size() + kMostHexDigits : 0;
    longest = std::max(
        {longest, each.data().size(), each.mask().size(), each.rewrite().size(), pseudonym});
  }
  return std::clamp<size_t>(kMostResultBytes / (longest + 1), 1, ReadLimits().chunk_bytes);
}

// What all replacements have in common.
absl::StatusOr<v1::Replacement> CommonReplacement(const Arguments& arguments) {
  v1::Replacement common;
  if (arguments.mask.has_value()) {
    if (arguments.mask->empty() || !client::IsUtf8(*arguments.mask)) {
      return absl::InvalidArgumentError("--mask needs a character in UTF-8, such as '*'");
    }
    common.set_mask(*arguments.mask);
  }
  if (arguments.key_file.has_value()) {
    NumberFlags numbers;
    common.mutable_pseudonym()->set_hex_digits(
        numbers.Read<int32_t>("--hex-digits", arguments.hex_digits, 1, kMostHexDigits).value_or(0));
    if (!numbers.status().ok()) return numbers.status();
    absl::StatusOr<std::string> key = ReadKeyFile(*arguments.key_file);
    if (!key.ok()) return key.status();
    common.mutable_pseudonym()->set_key(*std::move(key));
  }
  return common;
}

// How many replacements the options that may repeat call for.
absl::StatusOr<size_t> CountReplacements(const Arguments& arguments, size_t patterns) {
  size_t most = 1;
  for (const auto& [flag, values] :
       {std::pair("--with", &arguments.replacements), std::pair("--rewrite", &arguments.rewrites),
        std::pair("--prefix", &arguments.prefixes), std::pair("--group", &arguments.groups)}) {
    if (values->size() > 1 && values->size() != patterns) {
      return absl::InvalidArgumentError(absl::StrCat("give ", flag,
                                                     " once, or once for each pattern: there are ",
                                                     values->size(), " for ", patterns));
    }
    most = std::max(most, values->size());
  }
  return most;
}

absl::Status AddOwnValues(const Arguments& arguments, size_t index, v1::Replacement& replacement) {
  const auto own = [index](const std::vector<std::string>& values) -> const std::string& {
    return values[values.size() == 1 ? 0 : index];
  };
  if (!arguments.replacements.empty()) replacement.set_data(own(arguments.replacements));
  if (!arguments.rewrites.empty()) replacement.set_rewrite(own(arguments.rewrites));
  if (!arguments.prefixes.empty()) {
    replacement.mutable_pseudonym()->set_prefix(own(arguments.prefixes));
  }
  if (!client::IsUtf8(replacement.rewrite()) || !client::IsUtf8(replacement.pseudonym().prefix())) {
    return absl::InvalidArgumentError("--rewrite and --prefix need text in UTF-8");
  }
  NumberFlags numbers;
  if (!arguments.groups.empty()) {
    replacement.set_group(numbers.Read<int32_t>("--group", own(arguments.groups), 0).value_or(0));
  }
  return numbers.status();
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

    client::CallOptions options = {.stop = stop};
    if (query_.list().set_name.empty()) options.replace_sets = {query_.set(/*as_bytes=*/false)};
    ChangedRows replaced;
    const absl::Status status = replaced.Take(
        Send(remote_.client(), &Client::Transform, request_, chunk, options), chunk.row_count);
    return status.ok() ? AppendRows(chunk, replaced.rows(), result) : query_.NamePattern(status);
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
    return AppendRows(chunk, rows, result);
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
  const bool is_named = !patterns.set_name.empty();
  if (patterns.texts.empty() && !is_named) {
    return absl::InvalidArgumentError("the pattern files are empty, so nothing would be replaced");
  }
  // Only the server knows how many patterns a named set has.
  const size_t pattern_count =
      is_named ? std::max({arguments.replacements.size(), arguments.rewrites.size(),
                           arguments.prefixes.size(), arguments.groups.size()})
               : patterns.texts.size();
  const absl::StatusOr<size_t> count = CountReplacements(arguments, pattern_count);
  if (!count.ok()) return count.status();
  const absl::StatusOr<v1::Replacement> common = CommonReplacement(arguments);
  if (!common.ok()) return common.status();
  v1::Step step;
  if (is_named) step.mutable_replace()->mutable_patterns()->set_name(patterns.set_name);
  for (size_t index = 0; index < *count; ++index) {
    v1::Replacement& added = *step.mutable_replace()->add_replacements() = *common;
    if (absl::Status status = AddOwnValues(arguments, index, added); !status.ok()) return status;
  }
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
  return remote->Stream(arguments, command, output, ChunkBytes(step->replace()));
}

}  // namespace warpstring::cli
