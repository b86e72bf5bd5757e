#pragma once

// MD5, SHA-256 and HMAC-SHA256 on the CPU, through OpenSSL. digests.cuh has them for the device.

#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/hash/host_bytes.h"

namespace warpstring {

struct Sha256State {
  uint32_t words[8];
};

// SHA-256 after the first block of HMAC's two passes. It is as secret as the key.
struct HmacKey {
  Sha256State inner;
  Sha256State outer;
};

HmacKey MakeHmacKey(std::string_view key);

// Tells keys apart, for an operation's key. It is salted anew in each process, so that nobody who
// sees it can even test a guess.
std::string FingerprintOf(const HmacKey& key);

// They write 16, 32 and 32 bytes.
void HostMd5(HostBytes bytes, uint8_t* digest);
void HostSha256(HostBytes bytes, uint8_t* digest);
void HostHmacSha256(const HmacKey& key, HostBytes bytes, uint8_t* digest);

}  // namespace warpstring
