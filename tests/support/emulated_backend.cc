#include "tests/support/emulated_backend.h"

#include <gtest/gtest.h>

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
  explicit EmulatedStream(int64_t max_allocations) : allocations_left_(max_allocations) {}

  ~EmulatedStream() override {
    for (void* block : blocks_) operator delete(block, std::align_val_t{kAlignment});
  }

  void* handle() override { return nullptr; }
  absl::Span<char> staging() override { return absl::MakeSpan(staging_); }

  absl::StatusOr<void*> Allocate(size_t bytes) override {
    if (--allocations_left_ < 0) return absl::ResourceExhaustedError("out of emulated memory");
    blocks_.push_back(operator new(bytes, std::align_val_t{kAlignment}));
    // Padding that reads as text or as a line ending must still count for nothing.
    return std::memset(blocks_.back(), "a\n\r\xa5"[(blocks_.size() + bytes) % 4], bytes);
  }

  absl::StatusOr<const void*> Resident(const std::shared_ptr<const DeviceTable>& table) override {
    if (--allocations_left_ < 0) return absl::ResourceExhaustedError("out of emulated memory");
    return table->data();
  }

  absl::Status CopyToDeviceAsync(void* device, const void* staged, size_t bytes) override {
    std::memcpy(device, staged, bytes);
    return absl::OkStatus();
  }

  absl::Status CopyToHostAsync(void* staged, const void* device, size_t bytes) override {
    downloads_.emplace_back(staged, std::string(static_cast<const char*>(device), bytes));
    return absl::OkStatus();
  }

  absl::Status FillAsync(void* device, uint8_t value, size_t bytes) override {
    std::memset(device, value, bytes);
    return absl::OkStatus();
  }

  absl::Status MarkAsync(Milestone milestone) override {
    EXPECT_EQ(static_cast<int>(milestone), milestones_++) << "milestones come once each, in order";
    return absl::OkStatus();
  }

  absl::Status Wait() override {
    for (const auto& [staged, bytes] : downloads_) std::memcpy(staged, bytes.data(), bytes.size());
    downloads_.clear();
    return absl::OkStatus();
  }

  bool finished() const { return milestones_ == 4 && downloads_.empty(); }

 private:
  int64_t allocations_left_;
  std::vector<char> staging_ = std::vector<char>(333);
  std::vector<void*> blocks_;
  std::vector<std::pair<void*, std::string>> downloads_;
  int milestones_ = 0;
};

class EmulatedBackend final : public Backend {
 public:
  explicit EmulatedBackend(int64_t max_allocations) : max_allocations_(max_allocations) {}

  int lanes() const override { return 1; }
  int64_t batch_bytes() const override { return 1 << 20; }

  absl::Status Run(int /*lane*/, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& /*times*/) override {
    EmulatedStream stream(max_allocations_);
    Workspace workspace(stream);
    operation.RunCuda(pieces, workspace);
    EXPECT_TRUE(stream.finished() || !workspace.ok());
    return workspace.status();
  }

 private:
  int64_t max_allocations_;
};

}  // namespace

std::unique_ptr<Backend> MakeEmulatedBackend(int64_t max_allocations) {
  return std::make_unique<EmulatedBackend>(max_allocations);
}

}  // namespace warpstring
