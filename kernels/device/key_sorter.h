#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/core/workspace.h"

namespace warpstring {

// Sorts keys on the device again and again, in scratch memory that it reuses.
class KeySorter {
 public:
  explicit KeySorter(Workspace& workspace) : workspace_(workspace) {}

  // Keys are below 2^key_bits.
  void SortAsync(const uint64_t* from, uint64_t* to, int32_t count, int key_bits);

 private:
  Workspace& workspace_;
  char* scratch_ = nullptr;
  size_t scratch_bytes_ = 0;
};

}  // namespace warpstring
