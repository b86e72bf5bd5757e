#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/descriptor.h"

namespace warpstring::cli {

// A file that takes its name only when it is complete. Devices and pipes are written directly.
// A process may have one at a time.
class OutputFile {
 public:
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Without Commit, what was written is dropped.
  ~OutputFile();

  int fd() const { return file_.get(); }
  absl::Status Commit();

 private:
  explicit OutputFile(const std::string& path) : subject_("--output " + path) {}

  absl::Status Open(const std::string& path);
  // Picks a name beside the target, which is removed if a signal ends the process.
  const char* ChooseTemporaryName();

  std::string subject_;
  Descriptor file_{-1};
  std::string target_;     // Empty if the file is written directly.
  std::string temporary_;  // Empty while the file has no such name.
};

}  // namespace warpstring::cli
