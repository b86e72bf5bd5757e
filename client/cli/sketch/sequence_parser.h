#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"

namespace warpstring::cli::sketch {

class SequenceSink {
 public:
  virtual ~SequenceSink() = default;

  // `name` is the header without its first character.
  virtual void BeginRecord(std::string_view name) = 0;
  // The next part of the record's sequence. It holds no LF.
  virtual void AddBases(std::string_view bases) = 0;
};

// Reads FASTA or FASTQ, whichever the first record is, from bytes that are cut anywhere. Sequences
// and qualities may be wrapped. It holds no more than a header, so a line may have any length.
class SequenceParser {
 public:
  // Errors start with `file` and a line's number. `sink` must outlive the parser.
  SequenceParser(std::string file, SequenceSink& sink) : file_(std::move(file)), sink_(sink) {}

  absl::Status Add(std::string_view bytes);
  // At the end of the file.
  absl::Status Finish();

  // For the line that has been reached.
  absl::Status Error(const std::string& cause) const;

 private:
  enum class Part : uint8_t { kNothing, kHeader, kSequence, kSeparator, kQuality };

  // Picks the part by a line's first character.
  absl::Status BeginLine(char first);
  absl::Status AddToLine(std::string_view text);
  absl::Status EndLine();

  const std::string file_;
  SequenceSink& sink_;
  Part part_ = Part::kNothing;  // Of the latest line that was not blank.
  bool is_fastq_ = false;
  int64_t line_ = 1;
  size_t mark_bytes_ = 0;  // Of a byte order mark, so far.
  bool line_has_begun_ = false;
  int64_t blanks_ = 0;  // They count only if the line goes on after them.
  std::string header_;
  int64_t bases_ = 0;
  int64_t qualities_ = 0;
};

}  // namespace warpstring::cli::sketch
