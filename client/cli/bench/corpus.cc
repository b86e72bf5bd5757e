#include "client/cli/bench/corpus.h"

#include <algorithm>
#include <new>

#include "client/cli/chunk.h"
#include "client/cli/formats/guess.h"
#include "client/cli/read_whole.h"

namespace warpstring::cli::bench {
namespace {

size_t WholeLines(std::string_view text, size_t limit) {
  if (text.size() <= limit) return text.size();
  size_t feed = text.rfind('\n', limit - 1);
  if (feed == std::string_view::npos) feed = text.find('\n', limit);
  return std::min(feed, text.size() - 1) + 1;
}

size_t WholeRows(std::string_view text, size_t limit, size_t row_bytes) {
  return std::min(text.size(), std::max(limit, row_bytes)) / row_bytes * row_bytes;
}

absl::Status ReadBytes(const std::string& path, const Decoding& decoding, Corpus& corpus) {
  absl::StatusOr<Input> input = Input::Open(path, corpus.name, decoding);
  if (!input.ok()) return input.status();
  corpus.text.reserve(input->Position().size);
  std::string block(size_t{1} << 20, '\0');
  while (true) {
    const Input::Count count = input->Read(block, {});
    if (absl::IsDataLoss(count.status())) {
      return absl::DataLossError(corpus.name + ": " + std::string(count.status().message()));
    }
    if (!count.ok() || **count == 0) return count.status();
    corpus.text.append(block.data(), **count);
  }
}

// The file may still turn out to have lines.
absl::Status ReadFields(const std::string& path, const InputOptions& options, Corpus& corpus) {
  return ReadWhole(path, options, [&corpus](const Chunk& chunk, FilePosition /*position*/) {
    if (chunk.format == nullptr) corpus.text += chunk.bytes;
    for (const Record& record : chunk.records) {
      corpus.text += record.text;
      corpus.fields.push_back({corpus.text.size(), record.line});
    }
    return absl::OkStatus();
  });
}

// A field counts as a byte more than it has, as a line does.
std::vector<Piece> CutFields(const std::vector<Corpus::Field>& fields, size_t request_bytes) {
  std::vector<Piece> pieces(1);
  for (int64_t row = 0; row < std::ssize(fields); ++row) {
    const Piece last = pieces.back();
    if (last.fields > 0 && fields[row].end - last.offset + last.fields >= request_bytes) {
      if (pieces.size() == kMaxPieces) break;
      pieces.push_back({.offset = last.end(), .first_row = row});
    }
    pieces.back().size = fields[row].end - pieces.back().offset;
    ++pieces.back().fields;
  }
  return pieces;
}

}  // namespace

std::vector<Piece> Cut(std::string_view text, size_t request_bytes, size_t row_bytes) {
  std::vector<Piece> pieces;
  Piece piece;
  while (pieces.size() < kMaxPieces) {
    piece.size = row_bytes == 0 ? WholeLines(text, request_bytes)
                                : WholeRows(text, request_bytes, row_bytes);
    if (piece.size == 0) break;
    pieces.push_back(piece);
    piece.offset += piece.size;
    piece.first_row += row_bytes == 0 ? CountLines(text.substr(0, piece.size))
                                      : static_cast<int64_t>(piece.size / row_bytes);
    text.remove_prefix(piece.size);
  }
  return pieces;
}

absl::StatusOr<Corpus> Corpus::Read(const std::string& path, size_t request_bytes, size_t row_bytes,
                                    const InputOptions& options) {
  Corpus corpus = {.name = DisplayName(path)};
  if (row_bytes != 0 && options.AsksForRecords()) {
    return absl::InvalidArgumentError("--row-bytes cannot go with --column or a format");
  }
  try {
    absl::Status status = row_bytes != 0 || IsAlwaysLines(corpus.name, options)
                              ? ReadBytes(path, options.decoding, corpus)
                              : ReadFields(path, options, corpus);
    if (!status.ok()) return status;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(corpus.name +
                                        ": it does not fit in memory; use a part of it");
  }
  corpus.pieces = corpus.fields.empty() ? Cut(corpus.text, request_bytes, row_bytes)
                                        : CutFields(corpus.fields, request_bytes);
  if (corpus.pieces.empty()) {
    return absl::InvalidArgumentError(
        corpus.name + (corpus.text.empty() ? ": it is empty" : ": it is shorter than --row-bytes"));
  }
  return corpus;
}

std::string Corpus::OffsetsOf(const Piece& piece) const {
  std::string offsets(sizeof(int32_t), '\0');
  for (int64_t row = piece.first_row; row < piece.first_row + piece.fields; ++row) {
    const auto end = static_cast<int32_t>(fields[row].end - piece.offset);
    offsets.append(reinterpret_cast<const char*>(&end), sizeof(end));
  }
  return offsets;
}

}  // namespace warpstring::cli::bench
