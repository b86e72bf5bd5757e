#include "kernels/hash/digests.h"

// OpenSSL 3 prefers EVP, which allocates for each row, can fail, and hides the state that the
// device needs for HMAC.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/crypto.h>
#include <openssl/md5.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <functional>
#include <random>

#include "absl/strings/escaping.h"

namespace warpstring {
namespace {

Sha256State AfterKeyBlock(const std::array<uint8_t, SHA256_CBLOCK>& key, uint8_t pad) {
  std::array<uint8_t, SHA256_CBLOCK> block = key;
  for (uint8_t& byte : block) byte ^= pad;
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, block.data(), block.size());
  OPENSSL_cleanse(block.data(), block.size());
  Sha256State state = {};
  std::ranges::copy(context.h, state.words);
  return state;
}

void FinishAfterKeyBlock(const Sha256State& state, HostBytes bytes, uint8_t* digest) {
  SHA256_CTX context;
  SHA256_Init(&context);
  std::ranges::copy(state.words, context.h);
  context.Nl = SHA256_CBLOCK * 8;
  SHA256_Update(&context, bytes.data, bytes.size);
  SHA256_Final(digest, &context);
}

}  // namespace

HmacKey MakeHmacKey(std::string_view key) {
  std::array<uint8_t, SHA256_CBLOCK> block = {};
  if (key.size() > block.size()) {
    HostSha256({reinterpret_cast<const uint8_t*>(key.data()), static_cast<int32_t>(key.size())},
               block.data());
  } else {
    std::ranges::copy(key, block.begin());
  }
  const HmacKey states = {AfterKeyBlock(block, 0x36), AfterKeyBlock(block, 0x5c)};
  OPENSSL_cleanse(block.data(), block.size());
  return states;
}

std::string FingerprintOf(const HmacKey& key) {
  static const auto kSalt = [] {
    std::random_device device;
    std::array<uint32_t, 8> salt = {};
    std::ranges::generate(salt, std::ref(device));
    return salt;
  }();
  std::string digest(SHA256_DIGEST_LENGTH, 0);
  HostHmacSha256(key, {reinterpret_cast<const uint8_t*>(kSalt.data()), sizeof(kSalt)},
                 reinterpret_cast<uint8_t*>(digest.data()));
  return absl::BytesToHexString(digest);
}

void HostMd5(HostBytes bytes, uint8_t* digest) {
  MD5_CTX context;
  MD5_Init(&context);
  MD5_Update(&context, bytes.data, bytes.size);
  MD5_Final(digest, &context);
}

void HostSha256(HostBytes bytes, uint8_t* digest) {
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data, bytes.size);
  SHA256_Final(digest, &context);
}

void HostHmacSha256(const HmacKey& key, HostBytes bytes, uint8_t* digest) {
  uint8_t inner[SHA256_DIGEST_LENGTH];
  FinishAfterKeyBlock(key.inner, bytes, inner);
  FinishAfterKeyBlock(key.outer, {inner, sizeof(inner)}, digest);
}

}  // namespace warpstring
