#include "tests/client/reader_fuzzer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "client/cli/chunk_reader.h"
#include "client/cli/formats/characters.h"
#include "client/cli/formats/compression.h"
#include "client/cli/sketch/sequence_parser.h"
#include "client/lib/utf8.h"

namespace warpstring::cli {
namespace {

// A few bytes can unpack to any size.
constexpr int64_t kMostFuzzBytes = 64 << 10;

InputOptions FuzzOptions(uint8_t choice) {
  static const std::vector<InputOptions> kChoices = {
      {},
      {.column = "a"},
      {.column = "A.0.é"},
      {.column = "2"},
      {.format = Format::kCsv},
      {.format = Format::kTsv, .column = "a", .no_quotes = true},
      {.column = "2", .no_header = true},
      {.column = "a", .delimiter = ' ', .header_line = 2},
      {.format = Format::kJsonLines, .column = "a"},
      {.format = Format::kFasta},
      {.format = Format::kFastq, .quality_moves = {{.reverses = true}}},
      {.format = Format::kFastq, .keep_case = true, .quality_moves = {{.start = 1}}},
      {.column = "name"},
      {.column = "quality"},
      {.finds_sequences = true, .expects_dna = true},
  };
  InputOptions options = kChoices[choice % kChoices.size()];
  options.allow_formulas = true;
  return options;
}

// What a field becomes. Some of these fit only some formats, and the others must refuse them.
std::string FuzzEdit(std::string_view text, size_t choice) {
  const std::string same(text);
  const std::string edits[] = {same + "X",
                               "X\",;\t|\r\n\\é" + same,
                               std::string(std::max<size_t>(text.size(), 1), 'N'),
                               text.size() > 1 ? same.substr(1) : "\"",
                               "=" + same + "\r",
                               ">@+"};
  return edits[choice % std::size(edits)];
}

// Empty if each record can be written and read back, or is refused.
std::string CheckWriting(const Chunk& chunk, size_t choice) {
  for (const Record& record : chunk.records) {
    if (!record.HasField()) continue;
    const std::string text = FuzzEdit(record.text, choice + record.line);
    std::string written;
    if (!chunk.format->Write(record, text, written).fault.empty()) continue;
    // Without quotes, there is no other way to write it.
    if (chunk.format->HasOneLineRecords() && TrimBlanks(written).empty()) continue;
    Chunk again = {.bytes = written, .format = chunk.format};
    ParsedRecords parsed;
    if (!ParseRecords(again, parsed).ok() || again.row_count != 1) return "the record is broken";
    const Record& read = again.records[0];
    const std::string kind = chunk.format->Kind();
    const bool is_sequence = kind.starts_with("fast");
    // Two halves of a pair that stood side by side as bytes would join.
    const bool may_join = kind == "jsonl" && !client::IsUtf8(record.field);
    if (!may_join && read.text != (is_sequence ? TrimBlanks(text) : text))
      return "the field differs";
    if (!is_sequence && (read.Before() != record.Before() || read.After() != record.After())) {
      return "the rest of the record has changed";
    }
  }
  return "";
}

struct Transcript {
  std::string rows;
  std::string error;
  bool is_too_long = false;
  ReaderVerdict verdict;
};

Transcript Transcribe(std::string_view bytes, const InputOptions& options, size_t chunk_bytes) {
  const Descriptor file(memfd_create("fuzz", MFD_CLOEXEC));
  if (write(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) std::abort();
  ChunkReader reader = ChunkReader::Open("/proc/self/fd/" + std::to_string(file.get()), "file",
                                         {.chunk_bytes = chunk_bytes,
                                          .max_row_bytes = kMostFuzzBytes,
                                          .max_record_bytes = kMostFuzzBytes},
                                         options)
                           .value();
  Transcript transcript;
  std::string buffer;
  ParsedRecords parsed;
  absl::Status status;
  while (status.ok() && !transcript.is_too_long) {
    std::optional<ChunkReader::Extent> extent = reader.Reserve();
    absl::StatusOr<Chunk> chunk =
        extent.has_value() ? reader.Load(*std::move(extent), buffer) : reader.Next(buffer, {});
    status = chunk.status();
    if (!chunk.ok() || chunk->bytes.empty()) break;
    transcript.is_too_long = chunk->offset + std::ssize(chunk->bytes) > kMostFuzzBytes / 2;
    status = ParseRecords(*chunk, parsed);
    transcript.rows += chunk->Head();
    LineCursor cursor(*chunk);
    for (int64_t row = 0; row < chunk->row_count; ++row) {
      const Line& line = cursor.Seek(row);
      transcript.rows += AtLine(std::to_string(line.offset), line.number, line.bytes);
      transcript.rows.append("=").append(line.Text()).append("\n");
    }
    transcript.verdict.records += std::ssize(chunk->records);
    transcript.verdict.broken += CheckWriting(*chunk, chunk_bytes);
  }
  transcript.is_too_long |= absl::IsResourceExhausted(status);
  transcript.error = std::string(status.message());
  return transcript;
}

std::string SketchTranscript(std::string_view bytes, size_t piece_bytes) {
  struct Sink : sketch::SequenceSink {
    void BeginRecord(std::string_view name) override { text.append("\n>").append(name); }
    void AddBases(std::string_view bases) override {
      // Blanks in a row stand for one gap, wherever they are cut.
      for (const char byte : bases) {
        if (static_cast<uint8_t>(byte) > ' ') text += byte;
      }
    }
    std::string text;
  } sink;
  sketch::SequenceParser parser("file", sink);
  absl::Status status;
  for (size_t at = 0; at < bytes.size() && status.ok(); at += piece_bytes) {
    status = parser.Add(bytes.substr(at, piece_bytes));
  }
  if (status.ok()) status = parser.Finish();
  return sink.text + status.ToString();
}

}  // namespace

ReaderVerdict JudgeReaderInput(std::string_view input) {
  if (input.size() < 2) return {};
  const InputOptions options = FuzzOptions(input[0]);
  const auto manner = static_cast<uint8_t>(input[1]);
  const size_t chunk_bytes = 1 + (manner % 32);
  const std::string_view bytes = input.substr(2);
  if (SketchTranscript(bytes, chunk_bytes) != SketchTranscript(bytes, bytes.size())) {
    return {.broken = "sketch's parser depends on the cuts"};
  }

  const Sniff sniff = SniffCompression(bytes);
  const bool is_packed = sniff.decoder != nullptr || !sniff.refusal.empty();
  std::string packed;
  if (!is_packed && manner >= 192) {
    if (!Compressor::ForName(manner >= 224 ? ".gz" : ".zst")->Compress(bytes, true, packed).ok()) {
      return {.broken = "it cannot be compressed"};
    }
  }
  const Transcript whole = Transcribe(bytes, options, bytes.size() + 1);
  Transcript cut = Transcribe(packed.empty() ? bytes : packed, options, chunk_bytes);
  cut.verdict.broken += whole.verdict.broken;
  // How much zstd gives before it notices damage depends on the cuts.
  if (whole.is_too_long || cut.is_too_long || (is_packed && !whole.error.empty())) {
    return cut.verdict;
  }
  if (cut.rows != whole.rows) cut.verdict.broken += "the rows depend on the cuts";
  if (cut.error != whole.error) cut.verdict.broken += cut.error + " is not " + whole.error;
  return cut.verdict;
}

}  // namespace warpstring::cli

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string broken =
      warpstring::cli::JudgeReaderInput({reinterpret_cast<const char*>(data), size}).broken;
  if (broken.empty()) return 0;
  std::fprintf(stderr, "%s\n", broken.c_str());
  std::abort();
}
