#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/shm/region.h"
#include "server/shm/shm_options.h"
#include "server/shm/worker.h"

namespace warpstring {

// The process at the other end of a connection. Those outside the server's PID namespace all have
// process 0, so that they count as one client for each user.
struct ShmClient {
  int64_t user = 0;
  int64_t process = 0;

  auto operator<=>(const ShmClient&) const = default;
};

struct ShmUsage {
  int64_t regions = 0;
  int64_t bytes = 0;
};

// The attached regions by id, and their quotas. A region counts until it is unmapped, which the
// worker does once it is detached and nobody holds it. Thread-safe.
class RegionTable {
 public:
  static constexpr int kIdBytes = 16;

  RegionTable(ShmOptions options, Pinner pin);

  // Nobody may hold a region any more. Waits until all are unmapped.
  ~RegionTable();

  // Returns the new region's id. It blocks, so call it on the worker, where it also comes after the
  // release of every region that was given up earlier.
  absl::StatusOr<std::string> Attach(const ShmClient& client, int file);

  // Neither these nor dropping a region ever block.
  void Detach(const std::string& id);
  RegionPtr Find(std::string_view id) const;  // Null if there is none.

  ShmUsage usage() const;
  const ShmOptions& options() const { return options_; }
  Worker& worker() { return worker_; }

 private:
  absl::Status Charge(const ShmClient& client, int64_t bytes);
  void Refund(const ShmClient& client, int64_t bytes);

  const ShmOptions options_;
  const Pinner pin_;

  mutable std::mutex mutex_;
  std::map<std::string, RegionPtr, std::less<>> by_id_;
  std::map<ShmClient, ShmUsage> by_client_;
  ShmUsage usage_;

  Worker worker_;  // Last, so that it ends first.
};

}  // namespace warpstring
