#include "client/cli/formats/record_format.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace warpstring::cli {

absl::Status FileStart::Error(size_t offset, const std::string& cause) const {
  return absl::FailedPreconditionError(
      AtLine(file, 1 + std::ranges::count(bytes.substr(0, offset), '\n'), cause));
}

absl::Status ParseRecords(Chunk& chunk, ParsedRecords& parsed) {
  parsed.warning.clear();
  parsed.head_warning.clear();
  if (chunk.format == nullptr) return absl::OkStatus();
  parsed.records.clear();
  parsed.texts.clear();
  parsed.texts.reserve(chunk.bytes.size());  // So that it never moves.

  absl::Status status;
  std::string_view rest = chunk.Body();
  int64_t line = chunk.first_line + CountLines(chunk.Head());
  if (!chunk.Head().empty() && !chunk.format->HeadDoubt().empty()) {
    parsed.head_warning = AtLine(chunk.file, line - 1, chunk.format->HeadDoubt());
  }
  while (!rest.empty()) {
    RecordFormat::Reading reading = chunk.format->Read(rest, parsed.texts);
    const int64_t lines = chunk.format->HasOneLineRecords() ? 1 : CountLines(reading.record.bytes);
    if (!reading.fault.empty()) {
      if (lines > 1) absl::StrAppend(&reading.fault, " (the record starts at line ", line, ")");
      status = absl::InvalidArgumentError(AtLine(chunk.file, line + lines - 1, reading.fault));
      break;
    }
    if (!reading.doubt.empty() && parsed.warning.empty()) {
      parsed.warning = AtLine(chunk.file, line, reading.doubt);
    }
    reading.record.line = line;
    if (!reading.is_blank) parsed.records.push_back(reading.record);
    line += lines;
    rest.remove_prefix(reading.record.bytes.size());
  }
  chunk.bytes.remove_suffix(rest.size());
  chunk.records = parsed.records;
  chunk.row_count = std::ssize(parsed.records);
  return status;
}

std::optional<WriteFault> WriteRecords(const Chunk& chunk, std::span<const std::string_view> texts,
                                       std::string& out, std::string& warning) {
  const size_t old_size = out.size();
  std::string first_doubt;
  std::string_view rest = chunk.Body();
  for (int64_t row = 0; row < chunk.row_count; ++row) {
    const Record& record = chunk.records[row];
    if (!record.HasField()) continue;
    const size_t gap = record.bytes.data() - rest.data();
    out += rest.substr(0, gap);
    rest.remove_prefix(gap + record.bytes.size());
    RecordFormat::Writing writing = chunk.format->Write(record, texts[row], out);
    if (!writing.fault.empty()) {
      out.resize(old_size);
      return WriteFault{row, std::move(writing.fault)};
    }
    if (!writing.doubt.empty() && first_doubt.empty()) {
      first_doubt = AtLine(chunk.file, record.line, writing.doubt);
    }
  }
  out += rest;
  if (warning.empty()) warning = std::move(first_doubt);
  return std::nullopt;
}

}  // namespace warpstring::cli
