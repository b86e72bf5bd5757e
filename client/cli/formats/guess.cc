#include "client/cli/formats/guess.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cli/formats/characters.h"
#include "client/cli/formats/compression.h"
#include "client/cli/formats/json_lines.h"
#include "client/cli/formats/sequences.h"
#include "client/cli/formats/table_header.h"
#include "client/cli/formats/utf16.h"

namespace warpstring::cli {
namespace {

constexpr size_t kMostStartBytes = size_t{16} << 20;

constexpr auto kFormatSuffixes = std::to_array<std::pair<const char*, Format>>({
    {".csv", Format::kCsv},
    {".tsv", Format::kTsv},
    {".tab", Format::kTsv},
    {".jsonl", Format::kJsonLines},
    {".ndjson", Format::kJsonLines},
    {".json", Format::kJsonLines},
    {".fa", Format::kFasta},
    {".fasta", Format::kFasta},
    {".fna", Format::kFasta},
    {".faa", Format::kFasta},
    {".fas", Format::kFasta},
    {".fq", Format::kFastq},
    {".fastq", Format::kFastq},
});

constexpr auto kUnreadTables = std::to_array<std::pair<std::string_view, const char*>>({
    {"PAR1\x15", "this is Parquet; give its column to the Python package, or export it as CSV"},
    {{"ARROW1\0", 7}, "this is Arrow; give its column to the Python package, or export it as CSV"},
    {"PK\x03\x04", "this is a zip archive or a workbook; unpack it, or save it as CSV"},
});

bool HasLaterCell(std::string_view line, const std::string& name) {
  const std::string lower = absl::AsciiStrToLower({line.data(), line.size()});
  return std::ranges::any_of(std::string_view(",;\t|"), [&](char delimiter) {
    return absl::StrContains(lower, delimiter + absl::AsciiStrToLower(name));
  });
}

// `first` is the first line that is not blank.
Format GuessFormat(std::string_view file, std::string_view first, const InputOptions& options) {
  if (options.format != Format::kGuess) return options.format;
  const Format named = FormatOfName(file);
  if (options.DescribesTable()) return named == Format::kTsv ? named : Format::kCsv;
  const bool has_column = options.column.has_value();
  if (has_column && named != Format::kGuess && !IsOfSequences(named)) return named;
  if (first.starts_with('>') || (first.starts_with(';') && !has_column)) return Format::kFasta;
  // Exported logs start with the column @timestamp.
  const bool may_be_header = has_column && !IsOfSequences(named) &&
                             (HasLaterCell(first, *options.column) ||
                              !MakeSequenceFormat(/*is_fastq=*/true, options).ok());
  if (first.starts_with('@') && !may_be_header) return Format::kFastq;
  if (!has_column) return Format::kLines;
  return first.starts_with('{') || StartsJsonArray(first) ? Format::kJsonLines : Format::kCsv;
}

}  // namespace

Format FormatOfName(std::string_view file) {
  file = WithoutCompressionSuffix(file);
  for (const auto& [suffix, format] : kFormatSuffixes) {
    if (absl::EndsWithIgnoreCase({file.data(), file.size()}, suffix)) return format;
  }
  return Format::kGuess;
}

bool IsAlwaysLines(std::string_view file, const InputOptions& options) {
  if (options.AsksForRecords()) return false;
  return options.format == Format::kLines || !options.finds_sequences ||
         (!options.expects_dna && !IsOfSequences(FormatOfName(file)));
}

FoundLayout FindLayout(std::string_view file, std::string_view bytes, bool is_all,
                       const InputOptions& options) {
  FileStart start = {file, bytes.substr(0, kMostStartBytes),
                     is_all || bytes.size() > kMostStartBytes};
  if (!start.is_complete) start.bytes = start.bytes.substr(0, start.bytes.rfind('\n') + 1);
  const std::string_view text = TrimBlanks(start.bytes);
  if (text.empty() && !start.is_complete) return std::optional<Layout>();

  const Format format = GuessFormat(file, FirstLine(text), options);
  if (format == Format::kLines) return std::optional(Layout());
  // Any format would do for a file with no records.
  if (text.empty()) return FindJsonLines(start, options);
  for (const auto& [magic, cause] : kUnreadTables) {
    if (start.bytes.starts_with(magic)) return start.Error(0, cause);
  }
  if (StartsLikeUtf16(FirstLine(start.bytes))) {
    return start.Error(0, "this looks like UTF-16 with no byte order mark; convert it with iconv");
  }
  if (format == Format::kJsonLines) return FindJsonLines(start, options);
  if (IsOfSequences(format)) {
    auto sequences = MakeSequenceFormat(format == Format::kFastq, options);
    if (sequences.ok()) return std::optional(Layout{*std::move(sequences)});
    return start.Error(0, std::string(sequences.status().message()));
  }
  if (options.delimiter.has_value()) return FindTable(start, {&*options.delimiter, 1}, options);
  return FindTable(start, format == Format::kTsv ? "\t" : ",;\t|", options);
}

}  // namespace warpstring::cli
