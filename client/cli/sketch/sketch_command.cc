#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/formats/input.h"
#include "client/cli/numbers.h"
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

absl::Status ParseFile(Input& input, SequenceSink& sink, const Sketcher& sketcher, Output& output) {
  SequenceParser parser(input.name(), sink);
  std::string buffer(kReadBytes, '\0');
  output.BeginFile();
  while (sketcher.status().ok()) {
    const Input::Count count = input.Read(buffer, {});
    if (absl::IsDataLoss(count.status()))
      return parser.Error(std::string(count.status().message()));
    if (!count.ok()) return count.status();
    if (**count == 0) return parser.Finish();
    if (absl::Status status = parser.Add({buffer.data(), **count}); !status.ok()) return status;
    output.Advance(input.name(), input.Position());
  }
  return sketcher.status();
}

absl::StatusOr<int> SketchFiles(const Arguments& arguments, Sketcher& sketcher, Output& output) {
  int exit_status = kExitOk;
  RecordGrouper grouper(arguments.sketch, sketcher);
  for (const std::string& path : arguments.files) {
    const std::string name = DisplayName(path);
    absl::StatusOr<Input> input = Input::Open(path, name, {});
    if (!input.ok()) {
      output.ReportError(input.status());
      exit_status = kExitError;
      continue;
    }
    grouper.BeginFile(path);
    if (absl::Status status = ParseFile(*input, grouper, sketcher, output); !status.ok()) {
      return status;
    }
    if (!grouper.file_has_records()) {
      output.ReportError(absl::InvalidArgumentError(name + ": there are no sequences"));
      exit_status = kExitError;
    }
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
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  const absl::StatusOr<v1::GetServerInfoResponse> info = remote->client().GetServerInfo();
  if (!info.ok()) return info.status();
  sketch::Sketcher sketcher(remote->client(), *std::move(parameters), sketch::BatchBytes(*info),
                            output);
  if (absl::Status status = sketcher.Check(); !status.ok()) return status;
  return sketch::SketchFiles(arguments, sketcher, output);
}

}  // namespace warpstring::cli
