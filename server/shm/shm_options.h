#pragma once

#include <cstdint>
#include <string>

namespace warpstring {

// Who may connect to the socket: the server's user, its group too, or everybody.
enum class ShmAccess : uint8_t { kUser, kGroup, kAll };

struct ShmOptions {
  std::string socket;  // Empty for none.
  ShmAccess access = ShmAccess::kUser;
  int64_t max_bytes = int64_t{8} << 30;
  int64_t max_client_bytes = 0;  // 0 for half of max_bytes.
  int max_regions = 256;
  int64_t max_request_bytes = int64_t{1} << 30;

  int64_t client_bytes() const {
    return max_client_bytes != 0 ? max_client_bytes : (max_bytes + 1) / 2;
  }
  int client_regions() const { return (max_regions + 1) / 2; }
};

}  // namespace warpstring
