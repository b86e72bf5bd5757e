#pragma once

#include <cstdint>

namespace warpstring {

// The CPU's work on a buffer of 64-bit words, each with its first bit on top. One more word must
// follow the last. Every range lies in the buffer, and only those of Count and Find may be empty.
class HostBits {
 public:
  // The widest vectors to use, of those that this CPU has.
  enum class Width : uint8_t { kBaseline, kAvx2, kAvx512 };

  explicit HostBits(uint64_t* words, Width widest = Width::kAvx512);

  void Move(int64_t start, int64_t count, int64_t source) const;
  void Write(int64_t start, int64_t count, const char* data) const;
  void Fill(int64_t start, int64_t count, bool value) const;
  // Zeros fill the last byte.
  void Read(int64_t start, int64_t count, char* data) const;
  int64_t Count(int64_t start, int64_t count) const;
  // The position of the first one in the range after `skip` others, or -1.
  int64_t Find(int64_t start, int64_t count, int64_t skip) const;

 private:
  // As memmove.
  void Copy(uint64_t* to, int64_t start, int64_t count, const uint64_t* from, int64_t source) const;

  uint64_t* words_;
  void (*shift_words_)(uint64_t* to, const uint64_t* from, int64_t count, int shift, bool backward);
  int64_t (*count_words_)(const uint64_t* words, int64_t count);
};

}  // namespace warpstring
