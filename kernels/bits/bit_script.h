#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace warpstring {

// One op of EditBits, as a client sent it.
struct BitOp {
  enum class Kind : uint8_t { kMove, kWrite, kFill, kInsert, kErase, kRead, kCountOnes, kFindOne };

  Kind kind = Kind::kMove;
  int64_t start = 0;
  int64_t count = 0;
  int64_t argument = 0;  // A move's delta, a fill's value, a search's skip, or the bytes of data.
};

// One message, not yet checked.
struct BitScript {
  struct Open {
    int64_t size_bits = 0;
    int64_t data_bytes = 0;
  };

  std::optional<Open> open;
  std::vector<BitOp> ops;
  std::string data;  // Of `open` and then of each op, back to back.
};

// What ops come down to. All its ranges are known to fit.
struct BitAction {
  enum class Kind : uint8_t {
    kMove,   // `other` is the source's first bit.
    kWrite,  // `other` is a byte of the script's data.
    kFill,   // `other` is 0 or 1.
    kRead,   // `other` is a byte of the result's data.
    kCount,  // This and kFind each give the next of the result's values.
    kFind,   // `other` is how many ones to skip. The value is the position + 1, or 0.
  };

  Kind kind;
  int32_t start;
  int32_t count;
  int32_t other;
};

struct BitPlan {
  std::vector<BitAction> actions;
  int64_t bits_before = 0;
  int64_t bits_after = 0;
  int64_t most_bits = 0;  // At any moment.
  int64_t work_bytes = 0;
  int64_t data_bytes = 0;  // The start of the script's data that the actions use.
  int64_t value_count = 0;
  int64_t read_bytes = 0;
  int64_t reply_bytes = 0;  // At most.
};

struct BitLimits {
  int64_t max_buffer_bytes;  // At most 64 MiB, so that positions and their sums fit in int32_t.
  int64_t max_work_bytes;
  int64_t max_reply_bytes;
};

// What even the smallest op counts as touching, which bounds their number.
inline constexpr int64_t kMinBitOpBytes = 16 << 10;

absl::Status TooMuchBitWork(int64_t bytes, int64_t max_work_bytes);

// Checks a script against a buffer of `size_bits`, which is 0 if the script opens it. No op's
// success depends on the bits themselves, so a script that passes is applied whole.
absl::StatusOr<BitPlan> PlanBitScript(const BitScript& script, int64_t size_bits,
                                      const BitLimits& limits);

}  // namespace warpstring
