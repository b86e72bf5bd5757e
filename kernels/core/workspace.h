#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "kernels/core/columns.h"
#include "kernels/core/device_stream.h"

namespace warpstring {

// One batch's use of a device stream. It passes copies of any size through the stream's pinned
// buffer, and joins copies of adjacent device memory into one.
//
// The first error sticks. After it every call does nothing, allocations give null, and reads give
// zeros, so that kernel code runs straight through and the back end checks status() once.
class Workspace {
 public:
  // Kernels may read and write this far past the end of an allocation, to work in whole vectors.
  static constexpr int64_t kPadding = 64;

  explicit Workspace(DeviceStream& stream) : stream_(stream), staging_(stream.staging()) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  void Update(const absl::Status& status) { status_.Update(status); }

  // The cudaStream_t for a launch, with all earlier copies queued on it.
  void* StreamForLaunch();

  template <typename T>
  T* Allocate(int64_t count) {
    return static_cast<T*>(AllocateBytes(count * sizeof(T)));
  }

  // Every byte of the elements is `byte`.
  template <typename T>
  T* AllocateFilled(int64_t count, uint8_t byte) {
    T* device = Allocate<T>(count);
    Fill(device, byte, count * sizeof(T));
    return device;
  }

  // Memory that both kernels and the host address, for one use a batch. Null, which is no failure,
  // if there is not that much.
  template <typename T>
  T* AllocateMapped(int64_t count) {
    const absl::Span<char> mapped = stream_.mapped();
    return count * sizeof(T) < mapped.size() ? reinterpret_cast<T*>(mapped.data()) : nullptr;
  }

  const uint32_t* Resident(const std::shared_ptr<const DeviceTable>& table);

  // `host` may be reused as soon as this returns.
  void UploadTo(void* device, const void* host, int64_t bytes);

  // These two skip the stream's own buffer. The host's memory is in use until the next Wait.
  void UploadPinnedAsync(void* device, const void* pinned, int64_t bytes);
  void DownloadPinnedAsync(void* pinned, const void* device, int64_t bytes);

  template <typename T>
  T* Upload(const std::vector<T>& values) {
    T* device = Allocate<T>(std::ssize(values));
    UploadTo(device, values.data(), std::ssize(values) * sizeof(T));
    return device;
  }

  // Appends to `column`, which must stay in place until the next Wait.
  template <typename T>
  void DownloadAsync(const T* device, int64_t first, int64_t count, Column& column) {
    if (ok()) DownloadBytesAsync(device + first, count * sizeof(T), column);
  }

  // Waits for all queued work.
  template <typename T>
  std::vector<T> Read(const T* device, int64_t first, int64_t count) {
    Column column;
    DownloadAsync(device, first, count, column);
    Wait();
    if (!ok()) return std::vector<T>(count);
    return {Values<T>(column).begin(), Values<T>(column).end()};
  }

  template <typename T>
  T ReadOne(const T* device, int64_t index) {
    return Read(device, index, 1).front();
  }

  void Mark(Milestone milestone);
  void Wait();

 private:
  enum class Direction : uint8_t { kToDevice, kToHost };

  // A copy that has room in the staging buffer and is not queued yet, so it can still grow.
  struct OpenCopy {
    Direction direction = Direction::kToDevice;
    char* device = nullptr;
    char* staged = nullptr;
    int64_t bytes = 0;
  };

  struct Arrival {
    Column* column;
    absl::Span<char> staged;
  };

  void* AllocateBytes(int64_t bytes);
  void Fill(void* device, uint8_t byte, int64_t bytes);
  void DownloadBytesAsync(const void* device, int64_t bytes, Column& column);
  // Staging room for the start of a copy: at least one byte, unless the workspace has failed.
  absl::Span<char> Stage(Direction direction, char* device, int64_t bytes);
  void QueueOpenCopy();

  DeviceStream& stream_;
  absl::Span<char> staging_;
  int64_t staged_bytes_ = 0;
  OpenCopy open_;
  std::vector<Arrival> arrivals_;
  absl::Status status_;
};

}  // namespace warpstring
