// Compiled once for each instruction set, with WARPSTRING_LOOPS naming the result. It uses no
// library template, of which the linker might keep the copy that this CPU cannot run.

#include "bench/hash_loops.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>

namespace warpstring::bench {
namespace {

uint32_t Rotate(uint32_t value, int bits) { return value << bits | value >> (32 - bits); }
uint32_t Scramble(uint32_t block) { return Rotate(block * 0xcc9e2d51U, 15) * 0x1b873593U; }

uint64_t Murmur3(const char* row, size_t size) {
  uint32_t hash = 0;
  for (size_t block = 0; block < size / 4; ++block) {
    uint32_t word = 0;
    std::memcpy(&word, row + 4 * block, sizeof(word));
    hash = Rotate(hash ^ Scramble(word), 13) * 5 + 0xe6546b64U;
  }
  uint32_t tail = 0;
  for (size_t at = size; at % 4 != 0; --at) tail = tail << 8 | static_cast<uint8_t>(row[at - 1]);
  hash ^= Scramble(tail) ^ static_cast<uint32_t>(size);
  hash = (hash ^ hash >> 16) * 0x85ebca6bU;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
  return hash ^ hash >> 16;
}

uint64_t Xxh3(const char* row, size_t size) { return XXH3_64bits(row, size); }
uint64_t Xxh64(const char* row, size_t size) { return XXH64(row, size, 0); }

template <uint64_t (*Hash)(const char*, size_t)>
size_t HashRows(const char* text, size_t bytes, size_t row_bytes, uint64_t* values) {
  const char* const end = text + bytes;
  size_t rows = 0;
  if (row_bytes > 0) {
    for (; text < end; text += row_bytes) values[rows++] = Hash(text, row_bytes);
    return rows;
  }
  while (const auto* feed = static_cast<const char*>(std::memchr(text, '\n', end - text))) {
    values[rows++] = Hash(text, feed - text - (feed > text && feed[-1] == '\r' ? 1 : 0));
    text = feed + 1;
  }
  if (text < end) values[rows++] = Hash(text, end - text);
  return rows;
}

}  // namespace

const HashLoops WARPSTRING_LOOPS = {HashRows<Xxh3>, HashRows<Xxh64>, HashRows<Murmur3>};

}  // namespace warpstring::bench
