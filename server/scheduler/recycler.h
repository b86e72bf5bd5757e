#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <new>
#include <vector>

#include "kernels/core/spin.h"

namespace warpstring {

// Blocks of one size that one thread allocates and another frees. glibc would take the first
// thread's lock for each, and put one of the two to sleep whenever they meet. Here a thread keeps a
// tray of them, and takes a lock only to swap a whole tray. Thread-safe.
template <size_t kBytes>
class Recycler {
 public:
  static constexpr size_t kTrayBlocks = 32;
  static constexpr size_t kMostShelvedTrays = 256;

  static void* Take() {
    Tray& tray = OwnTray();
    if (tray.count == 0) SharedShelf().Fill(tray);
    return tray.count > 0 ? tray.blocks[--tray.count] : ::operator new(kBytes);
  }

  static void Give(void* block) noexcept {
    Tray& tray = OwnTray();
    if (tray.count == kTrayBlocks) SharedShelf().Empty(tray);
    tray.blocks[tray.count++] = block;
#ifdef __SANITIZE_ADDRESS__
    tray.Free();  // So that a use after this is caught.
#endif
  }

 private:
  struct Tray {
    void Free() {
      while (count > 0) ::operator delete(blocks[--count]);
    }

    std::array<void*, kTrayBlocks> blocks{};
    size_t count = 0;
  };

  class Shelf {
   public:
    Shelf() { trays_.reserve(kMostShelvedTrays); }

    void Fill(Tray& tray) {
      const std::lock_guard lock(mutex_);
      if (trays_.empty()) return;
      tray = trays_.back();
      trays_.pop_back();
    }

    void Empty(Tray& tray) {
      {
        const std::lock_guard lock(mutex_);
        if (trays_.size() < kMostShelvedTrays) {
          trays_.push_back(tray);
          tray.count = 0;
        }
      }
      tray.Free();
    }

   private:
    BriefMutex mutex_;
    std::vector<Tray> trays_;
  };

  static Tray& OwnTray() {
    struct Owned {
      ~Owned() { tray.Free(); }
      Tray tray;
    };
    thread_local Owned owned;
    return owned.tray;
  }

  static Shelf& SharedShelf() {
    static auto* const shelf = new Shelf;  // Threads may outlive main.
    return *shelf;
  }
};

// For std::allocate_shared, which asks for one object at a time.
template <typename T>
struct RecyclingAllocator {
  using value_type = T;

  RecyclingAllocator() = default;
  template <typename U>
  explicit RecyclingAllocator(const RecyclingAllocator<U>& /*other*/) {}

  T* allocate(size_t /*one*/) {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    return static_cast<T*>(Recycler<sizeof(T)>::Take());
  }
  void deallocate(T* object, size_t /*one*/) { Recycler<sizeof(T)>::Give(object); }
};

}  // namespace warpstring
