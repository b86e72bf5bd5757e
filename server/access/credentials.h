#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/access/access_options.h"
#include "server/access/token_set.h"
#include "server/files/file_watch.h"
#include "server/files/poller.h"

namespace warpstring {

// PEM text that has passed the checks of pem.h.
struct TlsFiles {
  std::string chain;
  std::string key;
  std::string client_ca;  // Empty if not in use.
};

// The certificates and tokens in force. A thread of its own follows their files, and a file that
// goes bad leaves its last good content in force. Thread-safe.
class Credentials {
 public:
  // Fails, naming the flag, file and cause, unless every file is good now.
  static absl::StatusOr<std::unique_ptr<Credentials>> Load(const AccessOptions& options);

  const AccessOptions& options() const { return options_; }

  // Each is null if not in use, and a new object after every change.
  std::shared_ptr<const TlsFiles> tls() const;
  std::shared_ptr<const TokenSet> tokens() const;

 private:
  explicit Credentials(AccessOptions options);

  absl::Status SetIdentity(const std::string& chain, const std::string& key);
  absl::Status SetClientCa(const std::string& pem);
  absl::Status SetTokens(const std::string& text);

  const AccessOptions options_;

  mutable std::mutex mutex_;
  std::shared_ptr<const TlsFiles> tls_;
  std::shared_ptr<const TokenSet> tokens_;

  std::vector<FileWatch> watches_;
  std::optional<Poller> poller_;  // Last, so that it ends first.
};

}  // namespace warpstring
