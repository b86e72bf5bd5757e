#pragma once

#include <array>
#include <optional>
#include <string>

namespace warpstring::cli {

// The options about what files hold, as they were typed.
struct FileFlags {
  std::optional<std::string> column;
  std::optional<std::string> format;
  std::optional<std::string> delimiter;
  std::optional<std::string> header_line;
  bool no_header = false;
  bool no_quotes = false;
  bool allow_formulas = false;
  bool keep_case = false;
  bool raw = false;
};

// It has either a value or a switch.
struct FileFlag {
  const char* name;
  const char* help;
  bool FileFlags::* is_on = nullptr;
  const char* value_name = nullptr;
  std::optional<std::string> FileFlags::* value = nullptr;
};

inline constexpr auto kFileFlags = std::to_array<FileFlag>({
    {.name = "--column",
     .help =
         "Work on one field: a header or number in CSV or TSV, a key or a.b.c in JSON Lines, or "
         "sequence, name or quality",
     .value_name = "NAME",
     .value = &FileFlags::column},
    {.name = "--format",
     .help = "lines, csv, tsv, jsonl, fasta or fastq (default: a guess)",
     .value_name = "FORMAT",
     .value = &FileFlags::format},
    {.name = "--delimiter",
     .help = "Between a table's cells: one character, or tab (default: a guess)",
     .value_name = "C",
     .value = &FileFlags::delimiter},
    {.name = "--header-line",
     .help = "The line of a table's header (default: the first that has the column)",
     .value_name = "N",
     .value = &FileFlags::header_line},
    {"--no-header", "The table has no header", &FileFlags::no_header},
    {"--no-quotes", "Quotes in the table are plain text", &FileFlags::no_quotes},
    {"--allow-formulas", "Let a change turn a cell into a spreadsheet formula",
     &FileFlags::allow_formulas},
    {"--keep-case", "Do not read sequences as upper case", &FileFlags::keep_case},
    {"--raw", "Do not unpack gzip or zstd, or convert UTF-16", &FileFlags::raw},
});

}  // namespace warpstring::cli
