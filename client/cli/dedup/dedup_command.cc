#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/dedup/clusters.h"
#include "client/cli/dedup/fingerprinter.h"
#include "client/cli/dedup/index.h"
#include "client/cli/joiner.h"
#include "client/cli/json.h"
#include "client/cli/remote.h"
#include "client/cli/requests.h"

namespace warpstring::cli {
namespace dedup {
namespace {

constexpr size_t kDedupChunkBytes = size_t{512} << 10;
constexpr int64_t kMostFingerprintsAtOnce = 32'768;

// The fingerprints are made side by side. Only Emit, which runs in input order, uses the index, so
// the output does not depend on how the input was cut.
class DedupCommand : public RowCommand {
 public:
  DedupCommand(Fingerprinter fingerprinter, double threshold, const Arguments& arguments)
      : fingerprinter_(std::move(fingerprinter)), index_(threshold), json_(arguments.json) {
    if (arguments.clusters) clusters_.emplace();
  }

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    return fingerprinter_.Append(chunk, stop, result.notes);
  }

  Flow Emit(const Chunk& chunk, const ChunkResult& result, Output& output) override {
    constexpr int64_t kLinesAhead = 2;
    const auto rows = static_cast<int64_t>(result.notes.size() / sizeof(Fingerprint));
    if (index_.size() + rows > Index::kMaxSize) {
      status_ = absl::ResourceExhaustedError(
          absl::StrCat("dedup can keep at most ", Index::kMaxSize, " lines"));
      return Flow::kStop;
    }
    text_ = JoinsFiles() && chunk.bytes.size() > chunk.bom_bytes ? joiner_.Start(chunk) : "";
    LineCursor cursor(chunk);
    for (int64_t row = 0; row < rows; ++row) {
      if (row + kLinesAhead < rows) index_.Prefetch(FingerprintOf(result, row + kLinesAhead));
      // Records without the field are not equal for that.
      if (chunk.format != nullptr && !chunk.records[row].HasField()) {
        if (!clusters_.has_value()) AppendKept(chunk, cursor.Seek(row));
        continue;
      }
      const std::optional<Index::Match> match = index_.FindOrKeep(FingerprintOf(result, row));
      if (clusters_.has_value()) {
        clusters_->Add(chunk, row, match);
      } else if (!match.has_value()) {
        AppendKept(chunk, cursor.Seek(row));
      }
    }
    output.Write(text_);
    return Flow::kContinue;
  }

  int64_t MostLinesAtOnce() const override { return kMostFingerprintsAtOnce; }
  bool JoinsFiles() const override { return !json_ && !clusters_.has_value(); }

  absl::Status Finish(bool with_files, Output& output) {
    if (status_.ok() && clusters_.has_value()) clusters_->Write(json_, with_files, output);
    return status_;
  }

 private:
  static Fingerprint FingerprintOf(const ChunkResult& result, int64_t row) {
    Fingerprint fingerprint = {};
    std::memcpy(&fingerprint, &result.notes[row * sizeof(fingerprint)], sizeof(fingerprint));
    return fingerprint;
  }

  void AppendKept(const Chunk& chunk, const Line& line) {
    if (json_) {
      JsonLine json(text_);
      json.Bytes("file", chunk.file).Number("line", line.number).Row(line).End();
      return;
    }
    text_.append(joiner_.Before(line.bytes)).append(line.bytes.substr(line.bom_bytes));
  }

  const Fingerprinter fingerprinter_;
  Index index_;
  std::optional<Clusters> clusters_;
  const bool json_;
  std::string text_;
  Joiner joiner_;
  absl::Status status_;
};

absl::StatusOr<double> ParseThreshold(const std::string& text) {
  double threshold = 0;
  if (absl::SimpleAtod(text, &threshold) && threshold >= kLeastThreshold && threshold <= 1) {
    return threshold;
  }
  return absl::InvalidArgumentError(absl::StrCat("--threshold must be a number from ",
                                                 kLeastThreshold, " to 1, not '", text, "'"));
}

}  // namespace
}  // namespace dedup

absl::StatusOr<int> RunDedup(const Arguments& arguments, Output& output) {
  const absl::StatusOr<double> threshold = dedup::ParseThreshold(arguments.threshold);
  if (!threshold.ok()) return threshold.status();
  const absl::StatusOr<v1::MinHashRequest> request = MakeMinHashRequest(arguments);
  if (!request.ok()) return request.status();
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  dedup::DedupCommand command({remote->client(), remote->WithSteps(*request), *threshold},
                              *threshold, arguments);
  absl::StatusOr<int> exit_status =
      remote->Stream(arguments, command, output, dedup::kDedupChunkBytes);
  if (!exit_status.ok()) return exit_status;
  if (absl::Status status = command.Finish(arguments.files.size() > 1, output); !status.ok()) {
    return status;
  }
  return exit_status;
}

}  // namespace warpstring::cli
