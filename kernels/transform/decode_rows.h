#pragma once

// What the decoding steps share on the CPU.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "kernels/core/error.h"
#include "kernels/pipeline/rewrite_rows.h"
#include "kernels/pipeline/step.h"

namespace warpstring {

inline absl::Status BadEncoding(const std::string& cause) {
  return InvalidArgument("decode: " + cause + " (the step can be told to keep invalid rows)",
                         {.reason = "BAD_ENCODING"});
}

// decode(row, out) writes no more bytes than the row has and moves `out` past them, or else returns
// the cause of the row's fault.
template <typename Decode>
std::optional<RowFault> DecodeEachRow(HostRows& rows, bool keep_invalid, Decode decode) {
  std::optional<uint8_t> cause;
  RewriteEachRow(rows, rows.bytes(), [&](absl::Span<const uint8_t> row, uint8_t* out) -> uint8_t* {
    uint8_t* end = out;
    cause = decode(row, end);
    if (!cause) return end;
    return keep_invalid ? std::ranges::copy(row, out).out : nullptr;
  });
  if (!cause || keep_invalid) return std::nullopt;
  return RowFault{rows.count(), *cause};
}

}  // namespace warpstring
