#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "client/cli/commands.h"
#include "client/cli/formats/characters.h"
#include "client/cli/formats/guess.h"
#include "client/cli/formats/input.h"
#include "client/cli/input_options.h"
#include "client/cli/numbers.h"
#include "client/cli/read_whole.h"
#include "client/cli/remote.h"
#include "client/cli/sketch/sequence_parser.h"
#include "client/cli/sketch/sketcher.h"

namespace warpstring::cli {
namespace sketch {
namespace {

constexpr size_t kReadBytes = size_t{256} << 10;

// The defaults and the greatest `scaled` are sourmash's.
absl::StatusOr<Parameters> ReadParameters(const Arguments& arguments) {
  Parameters parameters = {.abundance = arguments.sketch.abundance};
  NumberFlags numbers;
  for (const std::string& text : arguments.sketch.ksizes) {
    const int32_t ksize = numbers.Read<int32_t>("--ksize", text, 1).value_or(1);
    if (std::ranges::count(parameters.ksizes, ksize) == 0) parameters.ksizes.push_back(ksize);
  }
  if (parameters.ksizes.empty()) parameters.ksizes = {31};
  parameters.scaled = numbers.Read<uint32_t>("--scaled", arguments.scaled, 1).value_or(1000);
  parameters.seed = numbers.Read<uint32_t>("--seed", arguments.seed, 0).value_or(42);
  if (!numbers.status().ok()) return numbers.status();
  return parameters;
}

// A batch may be a single row, which the library cannot cut, and every k-mer of a repeat may be
// kept, at 12 bytes of reply each.
size_t BatchBytes(const v1::GetServerInfoResponse& info) {
  int64_t bytes = int64_t{1} << 20;
  for (const auto& [name, share] :
       {std::pair("max-row-bytes", 1), {"max-request-bytes", 2}, {"max-response-bytes", 16}}) {
    const auto limit = info.limits().find(std::string(name));
    if (limit != info.limits().end() && limit->second > 0) {
      bytes = std::min<int64_t>(bytes, limit->second / share);
    }
  }
  return bytes;
}

// Decides which records share a signature, and what it is called.
class RecordGrouper : public SequenceSink {
 public:
  RecordGrouper(const SketchFlags& flags, Sketcher& sketcher)
      : flags_(flags), sketcher_(sketcher) {}

  void BeginFile(const std::string& path) {
    filename_ = path == "-" ? "" : path;
    file_has_records_ = false;
  }

  bool file_has_records() const { return file_has_records_; }

  void BeginRecord(std::string_view name) override {
    if (flags_.name.has_value() ? !has_records_ : flags_.singleton || !file_has_records_) {
      Label label = {.filename = filename_, .name = flags_.name};
      if (flags_.singleton || flags_.name_from_first) label.name = std::string(name);
      sketcher_.BeginSignature(std::move(label));
    }
    has_records_ = true;
    file_has_records_ = true;
    sketcher_.BeginSequence();
  }

  void AddBases(std::string_view bases) override { sketcher_.AddBases(bases); }

 private:
  const SketchFlags& flags_;
  Sketcher& sketcher_;
  std::string filename_;
  bool has_records_ = false;
  bool file_has_records_ = false;
};

// Whether the file can only be FASTA or FASTQ, whose sequences need not fit in memory.
bool HoldsSequences(const std::string& name, const InputOptions& options) {
  if (options.format == Format::kGuess && !options.AsksForRecords()) return true;
  const Format format = options.format == Format::kGuess ? FormatOfName(name) : options.format;
  return IsOfSequences(format) &&
         absl::EqualsIgnoreCase(options.column.value_or("sequence"), "sequence");
}

// Each line or field is a sequence, named after its place.
absl::Status ReadRowsAsSequences(const std::string& path, const InputOptions& options,
                                 SequenceSink& sink, const Sketcher& sketcher, Output& output) {
  return ReadWhole(path, options, [&](const Chunk& chunk, FilePosition position) {
    LineCursor cursor(chunk);
    for (int64_t row = 0; row < chunk.row_count; ++row) {
      const Line& line = cursor.Seek(row);
      if (line.Text().empty()) continue;
      sink.BeginRecord(std::string(chunk.file) + ":" + std::to_string(line.number));
      for (std::string_view rest = line.Text(); !rest.empty();) {
        const std::string_view bases = FirstLine(rest);
        sink.AddBases(TrimBlanks(bases));
        rest.remove_prefix(bases.size());
      }
    }
    output.Advance(chunk.file, position);
    return sketcher.status();
  });
}

absl::Status ParseFile(const std::string& path, const Decoding& decoding, SequenceSink& sink,
                       const Sketcher& sketcher, Output& output) {
  absl::StatusOr<Input> input = Input::Open(path, DisplayName(path), decoding);
  if (!input.ok()) return input.status();
  SequenceParser parser(input->name(), sink);
  std::string buffer(kReadBytes, '\0');
  while (sketcher.status().ok()) {
    const Input::Count count = input->Read(buffer, {});
    if (absl::IsDataLoss(count.status()))
      return parser.Error(std::string(count.status().message()));
    if (!count.ok()) return count.status();
    if (**count == 0) return parser.Finish();
    if (absl::Status status = parser.Add({buffer.data(), **count}); !status.ok()) return status;
    output.Advance(input->name(), input->Position());
  }
  return sketcher.status();
}

absl::StatusOr<int> SketchFiles(const Arguments& arguments, const InputOptions& options,
                                Sketcher& sketcher, Output& output) {
  int exit_status = kExitOk;
  RecordGrouper grouper(arguments.sketch, sketcher);
  for (const std::string& path : arguments.files) {
    const std::string name = DisplayName(path);
    grouper.BeginFile(path);
    output.BeginFile();
    absl::Status status = HoldsSequences(name, options)
                              ? ParseFile(path, options.decoding, grouper, sketcher, output)
                              : ReadRowsAsSequences(path, options, grouper, sketcher, output);
    if (!grouper.file_has_records()) {
      status.Update(absl::FailedPreconditionError(name + ": there are no sequences"));
    }
    if (status.ok()) continue;
    // Part of a file must not pass for its signature.
    if (grouper.file_has_records() || !absl::IsFailedPrecondition(status)) return status;
    output.ReportError(status);
    exit_status = kExitError;
  }
  sketcher.Finish();
  if (!sketcher.status().ok()) return sketcher.status();
  return exit_status;
}

}  // namespace
}  // namespace sketch

absl::StatusOr<int> RunSketch(const Arguments& arguments, Output& output) {
  absl::StatusOr<sketch::Parameters> parameters = sketch::ReadParameters(arguments);
  if (!parameters.ok()) return parameters.status();
  const absl::StatusOr<InputOptions> options = MakeInputOptions(arguments);
  if (!options.ok()) return options.status();
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  const absl::StatusOr<v1::GetServerInfoResponse> info = remote->client().GetServerInfo();
  if (!info.ok()) return info.status();
  sketch::Sketcher sketcher(remote->client(), *std::move(parameters), sketch::BatchBytes(*info),
                            output);
  if (absl::Status status = sketcher.Check(); !status.ok()) return status;
  return sketch::SketchFiles(arguments, *options, sketcher, output);
}

}  // namespace warpstring::cli
