#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/files/descriptor.h"
#include "server/shm/shm_options.h"

namespace warpstring {

// A listening Unix stream socket that never blocks, and its file, which is removed with it.
class SocketFile {
 public:
  // Replaces a socket on which nobody listens, and no other file.
  static absl::StatusOr<std::unique_ptr<SocketFile>> Listen(const std::string& path,
                                                            ShmAccess access);
  ~SocketFile();

  int descriptor() const { return socket_.get(); }

 private:
  SocketFile() = default;

  Descriptor socket_;
  std::string path_;
  ino_t inode_ = 0;
};

}  // namespace warpstring
