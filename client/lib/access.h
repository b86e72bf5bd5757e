#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/lib/channel_pool.h"
#include "client/lib/credentials.h"
#include "warpstring/client_options.h"

namespace warpstring::client {

// The channels and the token for a call, kept in step with their files. Thread-safe.
class Access {
 public:
  // Calls in flight keep theirs, so replacing one breaks none of them.
  struct Snapshot {
    std::shared_ptr<const ChannelPool> pool;
    TlsFiles tls;
    std::string token;  // Empty for none.
  };

  // Checks the address and reads the files.
  static absl::StatusOr<std::unique_ptr<Access>> Create(const ClientOptions& options);

  // Reads the files again if that was last done over a second ago.
  std::shared_ptr<const Snapshot> Current();
  // Reads them now. What is missing or broken stays as it was.
  std::shared_ptr<const Snapshot> Refresh();

 private:
  Access(ClientOptions options, std::vector<std::string> targets, Snapshot first);

  const ClientOptions options_;
  const std::vector<std::string> targets_;
  std::mutex refresh_mutex_;  // Held while reading, so that a slow disk holds up no other call.
  std::mutex mutex_;
  std::shared_ptr<const Snapshot> current_;          // Guarded by mutex_.
  std::chrono::steady_clock::time_point next_read_;  // Guarded by mutex_.
};

}  // namespace warpstring::client
