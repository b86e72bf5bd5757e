#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace warpstring {

// Follows files that are loaded together, such as a certificate and its key. It looks through
// symbolic links afresh each time, so it sees a rewrite, a rename and Kubernetes' swap of a whole
// folder alike. For one thread at a time.
class FileWatch {
 public:
  // Gets one content for each path. On an error, it must leave in force what it loaded before.
  using Loader = std::function<absl::Status(const std::vector<std::string>&)>;

  // `subject` starts every error, and names the files in the log.
  FileWatch(std::string subject, std::vector<std::string> paths, int64_t max_bytes, Loader load);

  // Loads the files as they are now, and logs nothing.
  absl::Status Load();

  // Loads the files if they have changed and then stayed the same since the last call, which keeps
  // out those still being written. Logs each new content once, as loaded or as refused.
  void Poll();

 private:
  std::string Stamp() const;
  absl::StatusOr<std::vector<std::string>> Read() const;
  absl::Status Explain(const absl::Status& status) const;

  const std::string subject_;
  const std::vector<std::string> paths_;
  const int64_t max_bytes_;
  const Loader load_;

  std::string seen_stamp_;
  std::optional<std::string> read_stamp_;  // Empty after a failed read, which is tried again.
  std::optional<size_t> last_outcome_;     // A hash of the last contents, or of the read's error.
};

}  // namespace warpstring
