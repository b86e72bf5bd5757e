#include "kernels/core/workspace.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace warpstring {
namespace {

// A long upload is queued in parts of this size, so the bus works while the host stages the next.
constexpr int64_t kUploadPartBytes = int64_t{1} << 20;

// The driver blocks a thread whose stream has about a thousand launches and copies queued. Behind a
// hung kernel that would be for ever, and out of sight of the watchdog, which looks during waits.
constexpr int kMostQueuedCalls = 128;
thread_local int queued_calls = 0;  // A thread uses one workspace at a time.

}  // namespace

void* Workspace::StreamForLaunch() {
  QueueOpenCopy();
  return stream_.handle();
}

void* Workspace::AllocateBytes(int64_t bytes) {
  if (!ok()) return nullptr;
  const absl::StatusOr<void*> device = stream_.Allocate(bytes + kPadding);
  Update(device.status());
  return device.value_or(nullptr);
}

const uint32_t* Workspace::Resident(const std::shared_ptr<const DeviceTable>& table) {
  if (!ok()) return nullptr;
  const absl::StatusOr<const void*> device = stream_.Resident(table);
  Update(device.status());
  return static_cast<const uint32_t*>(device.value_or(nullptr));
}

void Workspace::Fill(void* device, uint8_t byte, int64_t bytes) {
  QueueOpenCopy();
  if (ok() && bytes > 0) Update(stream_.FillAsync(device, byte, bytes));
}

void Workspace::UploadTo(void* device, const void* host, int64_t bytes) {
  for (int64_t done = 0; done < bytes && ok();) {
    const absl::Span<char> staged = Stage(Direction::kToDevice, static_cast<char*>(device) + done,
                                          std::min(bytes - done, kUploadPartBytes));
    std::copy_n(static_cast<const char*>(host) + done, staged.size(), staged.data());
    done += std::ssize(staged);
    if (open_.bytes >= kUploadPartBytes) QueueOpenCopy();
  }
}

void Workspace::UploadPinnedAsync(void* device, const void* pinned, int64_t bytes) {
  QueueOpenCopy();
  if (ok() && bytes > 0) Update(stream_.CopyToDeviceAsync(device, pinned, bytes));
}

void Workspace::DownloadPinnedAsync(void* pinned, const void* device, int64_t bytes) {
  QueueOpenCopy();
  if (ok() && bytes > 0) Update(stream_.CopyToHostAsync(pinned, device, bytes));
}

void Workspace::DownloadBytesAsync(const void* device, int64_t bytes, Column& column) {
  column.reserve(column.size() + bytes);
  char* const source = const_cast<char*>(static_cast<const char*>(device));
  for (int64_t done = 0; done < bytes && ok();) {
    const absl::Span<char> staged = Stage(Direction::kToHost, source + done, bytes - done);
    if (ok()) arrivals_.push_back({&column, staged});
    done += std::ssize(staged);
  }
}

absl::Span<char> Workspace::Stage(Direction direction, char* device, int64_t bytes) {
  if (staged_bytes_ == std::ssize(staging_)) Wait();
  if (open_.bytes > 0 && (open_.direction != direction || open_.device + open_.bytes != device)) {
    QueueOpenCopy();
  }
  if (!ok()) return {};
  const absl::Span<char> room = staging_.subspan(staged_bytes_, bytes);
  if (open_.bytes == 0) open_ = {direction, device, room.data(), 0};
  open_.bytes += std::ssize(room);
  staged_bytes_ += std::ssize(room);
  return room;
}

// Whatever goes to the stream passes here first.
void Workspace::QueueOpenCopy() {
  const OpenCopy copy = std::exchange(open_, {});
  if (copy.bytes > 0 && ok()) {
    Update(copy.direction == Direction::kToDevice
               ? stream_.CopyToDeviceAsync(copy.device, copy.staged, copy.bytes)
               : stream_.CopyToHostAsync(copy.staged, copy.device, copy.bytes));
  }
  if (++queued_calls == kMostQueuedCalls) Wait();
}

void Workspace::Mark(Milestone milestone) {
  QueueOpenCopy();
  if (ok()) Update(stream_.MarkAsync(milestone));
}

void Workspace::Wait() {
  queued_calls = 0;
  QueueOpenCopy();
  if (ok()) Update(stream_.Wait());
  if (ok()) {
    for (const Arrival& arrival : arrivals_) {
      arrival.column->append(arrival.staged.data(), arrival.staged.size());
    }
  }
  arrivals_.clear();
  staged_bytes_ = 0;
}

}  // namespace warpstring
