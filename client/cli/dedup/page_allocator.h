#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

namespace warpstring::cli::dedup {

// Takes memory straight from the kernel and gives it straight back. malloc would keep the tables
// that were outgrown, in the arena of whichever thread made each, and that doubles dedup's memory.
template <typename T>
struct PageAllocator {
  using value_type = T;

  PageAllocator() = default;
  template <typename Other>
  explicit PageAllocator(const PageAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    void* const pages = mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return static_cast<T*>(pages);
  }

  void deallocate(T* pages, size_t count) { munmap(pages, count * sizeof(T)); }

  bool operator==(const PageAllocator&) const = default;
};

}  // namespace warpstring::cli::dedup
