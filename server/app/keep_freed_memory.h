#pragma once

#include <malloc.h>

namespace warpstring {

// By default glibc hands the megabytes of each request back to the kernel and faults them in again
// for the next, which costs a fifth of the rate through gRPC. Call it before any thread starts.
inline void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_TOP_PAD, 16 << 20);
}

}  // namespace warpstring
