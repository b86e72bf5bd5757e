#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/device_stream.h"
#include "server/backend/device_memory.h"

namespace warpstring {

// The device's copies of tables, shared by all streams. A copy goes some time after its table, or
// earlier if memory runs short, but never while a batch holds it. Thread-safe.
class TableCache {
 public:
  struct Copy {
    std::mutex mutex;             // Held while uploading, so that only one stream does.
    DeviceMemory::Buffer buffer;  // Null until an upload has finished.
  };

  std::shared_ptr<Copy> Find(const std::shared_ptr<const DeviceTable>& table);

  // Frees every copy that no batch holds.
  void DropIdle();

 private:
  struct Entry {
    std::weak_ptr<const DeviceTable> table;
    std::shared_ptr<Copy> copy;
  };

  std::mutex mutex_;
  absl::flat_hash_map<const DeviceTable*, Entry> entries_;
  int64_t added_since_sweep_ = 0;
};

}  // namespace warpstring
