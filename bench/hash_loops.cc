// Compiled once for each instruction set, with WARPSTRING_LOOPS naming the result. It uses no
// library template, of which the linker might keep the copy that this CPU cannot run.

#include "bench/hash_loops.h"

#define XXH_INLINE_ALL
#define OPENSSL_SUPPRESS_DEPRECATED  // The old calls are the fastest on short rows.
#include <openssl/md5.h>
#include <openssl/sha.h>
#include <xxhash.h>

#include <cstring>

namespace warpstring::bench {
namespace {

uint32_t Rotate(uint32_t value, int bits) { return value << bits | value >> (32 - bits); }
uint32_t Scramble(uint32_t block) { return Rotate(block * 0xcc9e2d51U, 15) * 0x1b873593U; }

uint32_t SeededMurmur3(const char* row, size_t size, uint32_t hash) {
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

uint64_t Murmur3(const char* row, size_t size) { return SeededMurmur3(row, size, 0); }
uint64_t Xxh3(const char* row, size_t size) { return XXH3_64bits(row, size); }
uint64_t Xxh64(const char* row, size_t size) { return XXH64(row, size, 0); }

uint64_t WordAt(const void* bytes, size_t at) {
  uint64_t word = 0;
  std::memcpy(&word, static_cast<const char*>(bytes) + at, sizeof(word));
  return word;
}

uint64_t Crc32c(const char* row, size_t size) {
  uint64_t crc = ~0U;
  size_t at = 0;
#ifdef __SSE4_2__
  for (; at + 8 <= size; at += 8) crc = __builtin_ia32_crc32di(crc, WordAt(row, at));
  for (; at < size; ++at) crc = __builtin_ia32_crc32qi(crc, row[at]);
#endif
  for (; at < size; ++at) {
    crc ^= static_cast<uint8_t>(row[at]);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78;
  }
  return crc ^ ~0U;
}

struct Summary {
  uint64_t count = 0;
  uint64_t sum = 0;

  void AddDigest(const uint8_t* digest, size_t size) {
    ++count;
    for (size_t at = 0; at < size; at += 8) sum += WordAt(digest, at);
  }
};

void Md5(const char* row, size_t size, Summary& summary) {
  uint8_t digest[MD5_DIGEST_LENGTH];
  MD5_CTX context;
  MD5_Init(&context);
  MD5_Update(&context, row, size);
  MD5_Final(digest, &context);
  summary.AddDigest(digest, sizeof(digest));
}

SHA256_CTX StartSha256(uint8_t key_pad) {
  SHA256_CTX context;
  SHA256_Init(&context);
  if (key_pad == 0) return context;
  uint8_t block[SHA256_CBLOCK] = {};
  std::memcpy(block, kHmacKey, sizeof(kHmacKey));
  for (uint8_t& byte : block) byte ^= key_pad;
  SHA256_Update(&context, block, sizeof(block));
  return context;
}

void FinishSha256(SHA256_CTX context, const void* bytes, size_t size, uint8_t* digest) {
  SHA256_Update(&context, bytes, size);
  SHA256_Final(digest, &context);
}

void Sha256(const char* row, size_t size, Summary& summary) {
  uint8_t digest[SHA256_DIGEST_LENGTH];
  FinishSha256(StartSha256(0), row, size, digest);
  summary.AddDigest(digest, sizeof(digest));
}

void Hmac(const char* row, size_t size, Summary& summary) {
  static const SHA256_CTX kInner = StartSha256(0x36);
  static const SHA256_CTX kOuter = StartSha256(0x5c);
  uint8_t digest[SHA256_DIGEST_LENGTH];
  FinishSha256(kInner, row, size, digest);
  FinishSha256(kOuter, digest, sizeof(digest), digest);
  summary.AddDigest(digest, sizeof(digest));
}

constexpr size_t kKmer = 21;

// The first word of MurmurHash3_x64_128 with the seed 42. `kmer` has 24 bytes to read.
uint64_t KmerHash(const char* kmer) {
  constexpr uint64_t kOne = 0x87c37b91114253d5;
  constexpr uint64_t kTwo = 0x4cf5ad432745937f;
  const auto turn = [](uint64_t value, int bits) { return value << bits | value >> (64 - bits); };
  const auto mix = [](uint64_t hash) {
    hash = (hash ^ hash >> 33) * 0xff51afd7ed558ccd;
    hash = (hash ^ hash >> 33) * 0xc4ceb9fe1a85ec53;
    return hash ^ hash >> 33;
  };
  uint64_t first = (turn(42 ^ turn(WordAt(kmer, 0) * kOne, 31) * kTwo, 27) + 42) * 5 + 0x52dce729;
  uint64_t second =
      (turn(42 ^ turn(WordAt(kmer, 8) * kTwo, 33) * kOne, 31) + first) * 5 + 0x38495ab5;
  first ^= turn((WordAt(kmer, 16) & 0xffffffffff) * kOne, 31) * kTwo ^ kKmer;
  second ^= kKmer;
  return mix(first + second) + mix(first + 2 * second);
}

// For rows of up to 4 KiB. The usual way: it looks through a run again when its least has left.
void Minimizers(const char* row, size_t size, Summary& summary) {
  constexpr size_t kSpan = 11;
  constexpr size_t kMaxBytes = 4096;
  char forward[kMaxBytes + 8];
  char reverse[kMaxBytes + 8];
  uint64_t hashes[kMaxBytes];
  if (size > kMaxBytes) return;
  for (size_t at = 0; at < size; ++at) {
    const char base = static_cast<char>(row[at] & 0xdf);
    forward[at] = base;
    reverse[size - 1 - at] = static_cast<char>((base == 'A') * 'T' + (base == 'C') * 'G' +
                                               (base == 'G') * 'C' + (base == 'T') * 'A');
  }
  for (size_t begin = 0, end = 0; begin < size; begin = ++end) {
    while (end < size && reverse[size - 1 - end] != 0) ++end;
    if (end - begin < kKmer) continue;
    const size_t last = end - kKmer;
    for (size_t at = begin; at <= last; ++at) {
      const char* other = reverse + size - at - kKmer;
      hashes[at] = KmerHash(std::memcmp(forward + at, other, kKmer) <= 0 ? forward + at : other);
    }
    const size_t span = last - begin < kSpan ? last - begin + 1 : kSpan;
    for (size_t first = begin, least = begin; first + span <= last + 1; ++first) {
      if (first == begin || least < first) {
        least = first;
        for (size_t at = first + 1; at < first + span; ++at)
          least = hashes[at] < hashes[least] ? at : least;
      } else if (hashes[first + span - 1] < hashes[least]) {
        least = first + span - 1;
      } else {
        continue;
      }
      ++summary.count;
      summary.sum += hashes[least] * (least + 1);
    }
  }
}

// It trusts the UTF-8, but for characters that a row's ends have cut.
size_t NextCharacter(const char* row, size_t size, size_t at) {
  const auto lead = static_cast<uint8_t>(row[at]);
  const size_t bytes = lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  return at + (at + bytes <= size ? bytes : 1);
}

// The compiler vectorises the loop over the values.
void MinHash(const char* row, size_t size, Summary& summary) {
  constexpr int kShingle = 24;
  constexpr int kBand = 13;
  const MinHashDefaults& defaults = kMinHashDefaults;
  alignas(64) uint32_t least[MinHashDefaults::kPadded];
  std::memset(least, size == 0 ? 0 : 0xff, sizeof(least));
  size_t end = 0;
  for (int i = 0; i < kShingle && end < size; ++i) end = NextCharacter(row, size, end);
  for (size_t begin = 0; size > 0; begin = NextCharacter(row, size, begin)) {
    uint32_t hash = SeededMurmur3(row + begin, end - begin, defaults.a[0]);
    if (hash == 0) hash = 1;
    for (int j = 0; j < MinHashDefaults::kPadded; ++j) {
      const uint32_t value = defaults.a[j] * hash + defaults.b[j];
      least[j] = value < least[j] ? value : least[j];
    }
    if (end == size) break;
    end = NextCharacter(row, size, end);
  }
  for (int band = 0; band < MinHashDefaults::kValues / kBand; ++band) {
    ++summary.count;
    summary.sum += XXH3_64bits_withSeed(least + band * kBand, 4 * kBand, band) * (band + 1);
  }
}

template <typename Visit>
void ForEachRow(const char* text, size_t bytes, size_t row_bytes, Visit visit) {
  const char* const end = text + bytes;
  if (row_bytes > 0) {
    for (; text < end; text += row_bytes) visit(text, row_bytes);
    return;
  }
  while (const auto* feed = static_cast<const char*>(std::memchr(text, '\n', end - text))) {
    visit(text, feed - text - (feed > text && feed[-1] == '\r' ? 1 : 0));
    text = feed + 1;
  }
  if (text < end) visit(text, end - text);
}

template <uint64_t (*Hash)(const char*, size_t)>
[[gnu::flatten]] size_t HashRows(const char* text, size_t bytes, size_t row_bytes,
                                 uint64_t* values) {
  size_t rows = 0;
  ForEachRow(text, bytes, row_bytes,
             [&](const char* row, size_t size) { values[rows++] = Hash(row, size); });
  return rows;
}

template <void (*Add)(const char*, size_t, Summary&)>
size_t SumRows(const char* text, size_t bytes, size_t row_bytes, uint64_t* values) {
  Summary summary;
  ForEachRow(text, bytes, row_bytes,
             [&](const char* row, size_t size) { Add(row, size, summary); });
  values[0] = summary.sum;
  return summary.count;
}

}  // namespace

const HashLoops WARPSTRING_LOOPS = {HashRows<Xxh3>,   HashRows<Xxh64>,     HashRows<Murmur3>,
                                    HashRows<Crc32c>, SumRows<Md5>,        SumRows<Sha256>,
                                    SumRows<Hmac>,    SumRows<Minimizers>, SumRows<MinHash>};

}  // namespace warpstring::bench
