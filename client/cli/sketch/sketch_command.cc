#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/descriptor.h"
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

absl::Status ParseFile(int fd, const std::string& name, SequenceSink& sink,
                       const Sketcher& sketcher) {
  SequenceParser parser(name, sink);
  std::string buffer(kReadBytes, '\0');
  while (sketcher.status().ok()) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count == 0) return parser.Finish();
    if (count > 0) {
      absl::Status status = parser.Add({buffer.data(), static_cast<size_t>(count)});
      if (!status.ok()) return status;
    } else if (errno == EAGAIN) {
      pollfd wait = {fd, POLLIN, 0};
      poll(&wait, 1, -1);
    } else if (errno != EINTR) {
      return SystemError(name);
    }
  }
  return sketcher.status();
}

absl::StatusOr<int> SketchFiles(const Arguments& arguments, Sketcher& sketcher, Output& output) {
  int exit_status = kExitOk;
  RecordGrouper grouper(arguments.sketch, sketcher);
  for (const std::string& path : arguments.files) {
    const std::string name = DisplayName(path);
    const Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                      : open(path.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC));
    if (file.get() < 0) {
      output.ReportError(SystemError(name));
      exit_status = kExitError;
      continue;
    }
    grouper.BeginFile(path);
    if (absl::Status status = ParseFile(file.get(), name, grouper, sketcher); !status.ok()) {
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
