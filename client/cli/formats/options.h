#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace warpstring::cli {

// What is undone before a file's bytes are read as text.
struct Decoding {
  bool unpacks = true;
  bool converts_utf16 = true;
  // Whether xz, bzip2 and UTF-32 are errors rather than bytes.
  bool refuses_others = true;
};

enum class Format : uint8_t { kGuess, kLines, kCsv, kTsv, kJsonLines, kFasta, kFastq };

inline bool IsOfSequences(Format format) {
  return format == Format::kFasta || format == Format::kFastq;
}

// What a step does to the order of bases, and so to their qualities: Python's [start:stop], or
// else [::-1].
struct QualityMove {
  bool reverses = false;
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
};

// How files are read and written back. The defaults give lines.
struct InputOptions {
  bool DescribesTable() const {
    return delimiter.has_value() || header_line.has_value() || no_header || no_quotes;
  }
  bool AsksForRecords() const {
    return format == Format::kGuess ? column.has_value() || DescribesTable()
                                    : format != Format::kLines;
  }

  Decoding decoding;
  Format format = Format::kGuess;
  std::optional<std::string> column;

  // For the guess: whether a name such as genome.fa counts, and whether any file may hold DNA.
  bool finds_sequences = false;
  bool expects_dna = false;

  std::optional<char> delimiter;
  std::optional<int64_t> header_line;
  bool no_header = false;
  bool no_quotes = false;
  bool allow_formulas = false;

  bool keep_case = false;
  std::vector<QualityMove> quality_moves;
};

}  // namespace warpstring::cli
