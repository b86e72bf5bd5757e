#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace warpstring {

// Scheduler::Pin.
using Pinner = std::function<std::shared_ptr<void>(absl::Span<char>)>;

// The size of a client's file, if its owner cannot make a mapping of it raise SIGBUS.
absl::StatusOr<int64_t> SizeOfSealedFile(int file);

// A client's memory, mapped here. The client may change any byte of it at any moment. Making and
// destroying one can take a second.
class Region {
 public:
  // `size` is from SizeOfSealedFile. The file may be closed afterwards.
  static absl::StatusOr<std::unique_ptr<Region>> Map(int file, int64_t size, const Pinner& pin);

  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  absl::Span<char> bytes() const { return bytes_; }
  bool pinned() const { return pin_ != nullptr; }

 private:
  explicit Region(absl::Span<char> bytes) : bytes_(bytes) {}

  const absl::Span<char> bytes_;
  std::shared_ptr<void> pin_;
};

using RegionPtr = std::shared_ptr<const Region>;

}  // namespace warpstring
