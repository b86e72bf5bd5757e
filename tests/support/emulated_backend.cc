#include "tests/support/emulated_backend.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/workspace.h"

namespace warpstring {
namespace {

class EmulatedStream final : public DeviceStream {
 public:
  EmulatedStream(int64_t max_allocations, size_t mapped_bytes, EmulatedUsage& usage)
      : allocations_left_(max_allocations), mapped_(mapped_bytes, '\xa5'), usage_(usage) {}

  ~EmulatedStream() override {
    for (void* block : blocks_) operator delete(block, std::align_val_t{kAlignment});
  }

  void* handle() override {
    ++usage_.launches;
    usage_.most_launches_in_a_wait = std::max(usage_.most_launches_in_a_wait, ++queued_launches_);
    return nullptr;
  }

  absl::Span<char> staging() override { return absl::MakeSpan(staging_); }
  absl::Span<char> mapped() override { return absl::MakeSpan(mapped_); }

  absl::StatusOr<void*> Allocate(size_t bytes) override {
    if (--allocations_left_ < 0) return absl::ResourceExhaustedError("out of emulated memory");
    usage_.allocated_bytes += static_cast<int64_t>(bytes);
    blocks_.push_back(operator new(bytes, std::align_val_t{kAlignment}));
    // Padding that reads as text or as a line ending must still count for nothing.
    return std::memset(blocks_.back(), "a\n\r\xa5"[(blocks_.size() + bytes) % 4], bytes);
  }

  absl::StatusOr<const void*> Resident(const std::shared_ptr<const DeviceTable>& table) override {
    if (--allocations_left_ < 0) return absl::ResourceExhaustedError("out of emulated memory");
    return table->data();
  }

  absl::Status CopyToDeviceAsync(void* device, const void* pinned, size_t bytes) override {
    std::memcpy(device, pinned, bytes);
    return absl::OkStatus();
  }

  absl::Status CopyToHostAsync(void* pinned, const void* device, size_t bytes) override {
    downloads_.emplace_back(pinned, std::string(static_cast<const char*>(device), bytes));
    return absl::OkStatus();
  }

  absl::Status FillAsync(void* device, uint8_t value, size_t bytes) override {
    std::memset(device, value, bytes);
    return absl::OkStatus();
  }

  absl::Status MarkAsync(Milestone milestone) override {
    milestones_ += std::to_string(static_cast<int>(milestone));
    return absl::OkStatus();
  }

  absl::Status Wait() override {
    for (const auto& [pinned, bytes] : downloads_) std::memcpy(pinned, bytes.data(), bytes.size());
    downloads_.clear();
    queued_launches_ = 0;
    return absl::OkStatus();
  }

  bool finished() const {
    return (milestones_ == "0123" || milestones_ == "12") && downloads_.empty();
  }

 private:
  int64_t allocations_left_;
  std::vector<char> staging_ = std::vector<char>(333, '\xa5');
  std::vector<char> mapped_;
  EmulatedUsage& usage_;
  int64_t queued_launches_ = 0;
  std::vector<void*> blocks_;
  std::vector<std::pair<void*, std::string>> downloads_;
  std::string milestones_;
};

class EmulatedBackend final : public Backend {
 public:
  EmulatedBackend(int64_t max_allocations, size_t mapped_bytes, EmulatedUsage* usage = nullptr)
      : max_allocations_(max_allocations), mapped_bytes_(mapped_bytes), usage_(usage) {}

  int lanes() const override { return 1; }
  int64_t batch_bytes() const override { return 1 << 20; }

  absl::Status Run(int /*lane*/, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& /*times*/) override {
    EmulatedUsage ignored;
    EmulatedStream stream(max_allocations_, mapped_bytes_, usage_ != nullptr ? *usage_ : ignored);
    Workspace workspace(stream);
    operation.RunCuda(pieces, workspace);
    EXPECT_TRUE(stream.finished() || !workspace.ok());
    return workspace.status();
  }

  absl::StatusOr<std::shared_ptr<char>> AllocateState(int lane, int64_t bytes) override {
    absl::StatusOr<std::shared_ptr<char>> memory = Backend::AllocateState(lane, bytes);
    if (memory.ok()) std::memset(memory->get(), 0xa5, bytes);
    return memory;
  }

 private:
  int64_t max_allocations_;
  size_t mapped_bytes_;
  EmulatedUsage* usage_;
};

}  // namespace

std::unique_ptr<Backend> MakeEmulatedBackend(int64_t max_allocations, size_t mapped_bytes) {
  return std::make_unique<EmulatedBackend>(max_allocations, mapped_bytes);
}

std::unique_ptr<Backend> MakeCountingBackend(EmulatedUsage& usage) {
  return std::make_unique<EmulatedBackend>(std::numeric_limits<int64_t>::max(), 0, &usage);
}

}  // namespace warpstring
