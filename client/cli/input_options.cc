#include "client/cli/input_options.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "client/cli/formats/guess.h"
#include "client/cli/numbers.h"
#include "client/cli/steps.h"

namespace warpstring::cli {
namespace {

absl::StatusOr<Format> ParseFormat(const std::string& text) {
  constexpr auto kNames = std::to_array<std::pair<const char*, Format>>({
      {"lines", Format::kLines},
      {"csv", Format::kCsv},
      {"tsv", Format::kTsv},
      {"jsonl", Format::kJsonLines},
      {"ndjson", Format::kJsonLines},
      {"fasta", Format::kFasta},
      {"fastq", Format::kFastq},
  });
  for (const auto& [name, format] : kNames) {
    if (absl::AsciiStrToLower(text) == name) return format;
  }
  return absl::InvalidArgumentError(
      "--format must be lines, csv, tsv, jsonl, fasta or fastq, not '" + text + "'");
}

absl::StatusOr<char> ParseDelimiter(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() == 1 && absl::ascii_isascii(text[0]) &&
      text.find_first_of("\"\r\n") == std::string::npos) {
    return text[0];
  }
  return absl::InvalidArgumentError(
      "--delimiter must be tab, or one ASCII character that is no quote or line break");
}

absl::Status CheckTogether(const InputOptions& options) {
  const Format format = options.format;
  if (options.column == "") return absl::InvalidArgumentError("--column needs a name or a number");
  if (format == Format::kLines && options.column.has_value()) {
    return absl::InvalidArgumentError("--column cannot go with --format lines");
  }
  if (options.DescribesTable() && format != Format::kGuess && format != Format::kCsv &&
      format != Format::kTsv) {
    return absl::InvalidArgumentError(
        "--delimiter, --header-line, --no-header and --no-quotes are only for CSV and TSV");
  }
  if (!options.no_header) return absl::OkStatus();
  if (options.header_line.has_value()) {
    return absl::InvalidArgumentError("--header-line cannot go with --no-header");
  }
  uint32_t number = 0;
  if (!absl::SimpleAtoi(options.column.value_or("1"), &number) || number == 0) {
    return absl::InvalidArgumentError("with --no-header, --column is a number from 1");
  }
  return absl::OkStatus();
}

void FollowStep(const v1::Step& step, InputOptions& options) {
  options.expects_dna |= step.has_reverse_complement();
  if (step.has_reverse() || step.has_reverse_complement()) {
    options.quality_moves.push_back({.reverses = true});
  } else if (step.has_slice()) {
    QualityMove& move = options.quality_moves.emplace_back();
    if (step.slice().has_start()) move.start = step.slice().start();
    if (step.slice().has_stop()) move.stop = step.slice().stop();
  }
}

}  // namespace

absl::StatusOr<InputOptions> MakeInputOptions(const Arguments& arguments) {
  const FileFlags& flags = arguments.file_flags;
  NumberFlags numbers;
  InputOptions options = {
      .decoding = {.unpacks = !flags.raw,
                   .converts_utf16 = !flags.raw && !arguments.match.binary,
                   .refuses_others = !arguments.search.recursive},
      .column = flags.column,
      .finds_sequences = arguments.command != Command::kSearch,
      .expects_dna = arguments.dna,
      .header_line = numbers.Read<int64_t>("--header-line", flags.header_line, 1),
      .no_header = flags.no_header,
      .no_quotes = flags.no_quotes,
      .allow_formulas = flags.allow_formulas,
      .keep_case = flags.keep_case};
  if (!numbers.status().ok()) return numbers.status();
  if (flags.format.has_value()) {
    const absl::StatusOr<Format> format = ParseFormat(*flags.format);
    if (!format.ok()) return format.status();
    options.format = *format;
  }
  if (flags.delimiter.has_value()) {
    const absl::StatusOr<char> delimiter = ParseDelimiter(*flags.delimiter);
    if (!delimiter.ok()) return delimiter.status();
    options.delimiter = *delimiter;
  }
  if (absl::Status status = CheckTogether(options); !status.ok()) return status;
  for (const std::string& text : arguments.steps) {
    const absl::StatusOr<v1::Step> step = ParseStep(text);
    if (!step.ok()) return step.status();
    FollowStep(*step, options);
  }
  return options;
}

std::string LinesWarning(const Arguments& arguments, const InputOptions& options,
                         const std::string& file) {
  if (options.format != Format::kGuess || !IsAlwaysLines(file, options)) return {};
  const Format named = FormatOfName(file);
  if (arguments.command == Command::kSearch) {
    if (named != Format::kFasta || arguments.search.recursive) return {};
    return file +
           ": searching each line by itself, as grep does; give --format fasta for whole "
           "sequences, or --format lines";
  }
  if (named == Format::kGuess) return {};
  if (arguments.command == Command::kDedup) {
    return file + ": comparing whole lines; give --column to compare one field, or --format lines";
  }
  const bool rewrites =
      arguments.command == Command::kTransform || arguments.command == Command::kReplace;
  if (!rewrites) return {};
  return file +
         ": changing whole lines, with their names, quotes and escapes; give --column to change "
         "one field, or --format lines";
}

bool ReadsUpperCase(const Arguments& arguments) {
  const absl::StatusOr<InputOptions> options = MakeInputOptions(arguments);
  if (!options.ok() || options->keep_case) return false;
  if (absl::AsciiStrToLower(options->column.value_or("sequence")) != "sequence") return false;
  return std::ranges::any_of(arguments.files, [&](const std::string& file) {
    const Format format = options->format == Format::kGuess ? FormatOfName(file) : options->format;
    return IsOfSequences(format) && !IsAlwaysLines(file, *options);
  });
}

}  // namespace warpstring::cli
