#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warpstring {

// An input of the request fuzzer is one byte of these, and then a message.
enum FuzzOption : uint8_t {
  kFuzzBits = 1,    // An EditBitsRequest, not a StreamRequest.
  kFuzzDevice = 2,  // The second run is on the device, if there is one.
  kFuzzSliced = 4,  // The message arrives a few bytes at a time.
  kFuzzLarge = 56,  // With all three, the readers of large messages get it too, padded.
};

// Stands for the id of a region of kFuzzRegionBytes, which starts with lines of text and has
// offsets at byte 1,024.
inline constexpr std::string_view kFuzzRegion = "the-fuzzs-region";
inline constexpr int kFuzzRegionBytes = 8192;

// Mostly changes fields, so that the message stays well-formed, and otherwise bytes. It starts from
// one of its seeds if the input is empty, and now and then anyway.
std::string MutateRequest(std::string_view input, uint32_t seed);

}  // namespace warpstring
