#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/chunk.h"

namespace warpstring::cli {

// How one file's records are found, and one field of each is read and replaced. Thread-safe.
class RecordFormat {
 public:
  struct Reading {
    Record record;  // Without its line.
    bool is_blank = false;
    // What is wrong, if anything. `record.bytes` then ends in the line at fault.
    std::string fault;
    std::string doubt;  // The same, for what is only worth a warning.
  };

  struct Writing {
    std::string fault;  // Why the text cannot be the field.
    std::string_view doubt;
  };

  virtual ~RecordFormat() = default;

  // The size of the whole records at the start of `bytes`, if more is to follow. A malformed one
  // may count as whole.
  virtual size_t WholeRecords(std::string_view bytes) const = 0;
  // Whether any LF is the end of a record.
  virtual bool HasOneLineRecords() const { return false; }

  // Reads the first of some whole records. Text that is not spelled out in them is appended to
  // `texts`, and is never longer than the record.
  virtual Reading Read(std::string_view records, std::string& texts) const = 0;

  // Appends a record that has the field, with `text` in its place.
  virtual Writing Write(const Record& record, std::string_view text, std::string& out) const = 0;

  // The same for files whose records can follow each other under one header.
  virtual std::string Kind() const = 0;

  // What a record that never ends may be due to.
  virtual std::string_view EndlessRecordHint() const { return {}; }

  // A warning about the last line of the file's head.
  virtual std::string_view HeadDoubt() const { return {}; }
};

// What the start of a file says of the rest.
struct Layout {
  std::unique_ptr<RecordFormat> format;  // Null for lines.
  size_t head_bytes = 0;                 // A table's header, and what is above it.
};

// Empty if it takes more of the file to tell.
using FoundLayout = absl::StatusOr<std::optional<Layout>>;

// The first bytes of a file, after any byte order mark.
struct FileStart {
  // FAILED_PRECONDITION, for the line that holds the byte at `offset`.
  absl::Status Error(size_t offset, const std::string& cause) const;

  std::string_view file;
  std::string_view bytes;    // Whole lines, unless `is_complete`.
  bool is_complete = false;  // No more will be looked at.
};

// The memory behind a chunk's records.
struct ParsedRecords {
  std::vector<Record> records;
  std::string texts;
  std::string warning;  // The first, with its place.
  std::string head_warning;
};

// Gives a chunk that has a format its records and their count. After INVALID_ARGUMENT, which names
// the file and the line, the chunk ends before the record at fault.
absl::Status ParseRecords(Chunk& chunk, ParsedRecords& parsed);

// Appends the chunk's Body() with `texts` in place of its records' fields. Gives the row that could
// not be written and why, and then leaves `out` as it was. Sets an empty `warning` to the first.
struct WriteFault {
  int64_t row;
  std::string cause;
};
std::optional<WriteFault> WriteRecords(const Chunk& chunk, std::span<const std::string_view> texts,
                                       std::string& out, std::string& warning);

inline constexpr char kLoneCrFault[] =
    R"(it has CR but no LF to end its lines; convert it with `tr '\r' '\n'`)";

}  // namespace warpstring::cli
