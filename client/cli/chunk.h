#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace warpstring::cli {

inline constexpr std::string_view kUtf8Bom = "\xEF\xBB\xBF";

class RecordFormat;

// A row of a table, a JSON object or a sequence, with the one field that is worked on.
struct Record {
  bool HasField() const { return field.data() != nullptr; }
  // What is on either side of a field that it has.
  std::string_view Before() const { return bytes.substr(0, field.data() - bytes.data()); }
  std::string_view After() const { return bytes.substr(Before().size() + field.size()); }

  std::string_view bytes;  // With its ending.
  std::string_view field;  // As it is spelled in `bytes`. Null if it is missing.
  std::string_view text;   // What the field says.
  int64_t line = 0;        // Its first.
};

// Whole, consecutive lines or records of one file, as they are in the file. It owns nothing.
struct Chunk {
  std::string_view Head() const { return bytes.substr(bom_bytes, head_bytes); }
  // Without a format, this is what the server gets as packed `lines`.
  std::string_view Body() const { return bytes.substr(bom_bytes + head_bytes); }
  int64_t LineOf(int64_t row) const {
    return row < std::ssize(records) ? records[row].line : first_line + row;
  }

  std::string_view file;  // The name to show.
  std::string_view bytes;
  size_t bom_bytes = 0;    // A byte order mark at the file's start is no part of the first row.
  size_t head_bytes = 0;   // Nor is a table's header after it, or a title above that.
  int64_t offset = 0;      // Of `bytes` in the file.
  int64_t first_line = 1;  // Counted from 1.
  int64_t row_count = 0;   // Of Body().
  const RecordFormat* format = nullptr;  // Null for lines.
  std::span<const Record> records;       // With a format, one for each row.
};

// "file:line: message".
std::string AtLine(std::string_view file, int64_t line, std::string_view message);

// With its LF, if it has one.
inline std::string_view FirstLine(std::string_view bytes) {
  const size_t feed = bytes.find('\n');
  return feed == std::string_view::npos ? bytes : bytes.substr(0, feed + 1);
}

// The number of LFs, plus one for a last line without.
int64_t CountLines(std::string_view bytes);

// The first `rows` rows, from 1 to row_count - 1, and the rest.
std::pair<Chunk, Chunk> SplitChunk(const Chunk& chunk, int64_t rows);

// A line, or else a record.
struct Line {
  // LF, CRLF, or nothing at the end of a file.
  std::string_view Ending() const {
    if (!bytes.ends_with('\n')) return {};
    return bytes.ends_with("\r\n") ? "\r\n" : "\n";
  }
  // The row: a record's field, or what is between the byte order mark and the ending.
  std::string_view Text() const {
    if (record != nullptr) return record->text;
    return bytes.substr(bom_bytes, bytes.size() - bom_bytes - Ending().size());
  }
  int64_t TextOffset() const { return offset + static_cast<int64_t>(bom_bytes); }

  std::string_view bytes;
  size_t bom_bytes = 0;
  int64_t offset = 0;
  int64_t number = 0;
  const Record* record = nullptr;
};

// Walks forward through a chunk's rows.
class LineCursor {
 public:
  explicit LineCursor(const Chunk& chunk)
      : records_(chunk.records),
        rest_(chunk.bytes),
        first_line_(chunk.first_line),
        line_{.offset = chunk.offset, .number = chunk.first_line - 1},
        bom_bytes_(chunk.bom_bytes) {}

  // `row` counts from 0 within the chunk and may repeat, but never falls. A line has no bytes if
  // the chunk ends before it.
  const Line& Seek(int64_t row) {
    if (!records_.empty()) return SeekRecord(records_[row]);
    while (line_.number < first_line_ + row) {
      line_.offset += std::ssize(line_.bytes);
      line_.bytes = FirstLine(rest_);
      line_.bom_bytes = std::exchange(bom_bytes_, 0);
      ++line_.number;
      rest_.remove_prefix(line_.bytes.size());
    }
    return line_;
  }

 private:
  const Line& SeekRecord(const Record& record) {
    const auto gap = record.bytes.data() - rest_.data();
    rest_.remove_prefix(gap);
    line_ = {record.bytes, 0, line_.offset + gap, record.line, &record};
    return line_;
  }

  std::span<const Record> records_;
  std::string_view rest_;
  int64_t first_line_;
  Line line_;
  size_t bom_bytes_;
};

}  // namespace warpstring::cli
