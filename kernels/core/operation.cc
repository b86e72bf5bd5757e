#include "kernels/core/operation.h"

namespace warpstring {

bool Piece::ClaimForStep(int step, int64_t bytes) {
  if (!live()) return false;
  if (step >= std::ssize(outcome.step_bytes)) outcome.step_bytes.resize(step + 1);
  int64_t& claimed = outcome.step_bytes[step];
  if (bytes <= claimed) return true;
  if (step_quota != nullptr) {
    outcome.status = step_quota->Take(step, bytes - claimed);
  } else if (bytes > kMaxBufferBytes) {
    outcome.status = GrowsTooLarge(kMaxBufferBytes, step, bytes);
  }
  if (outcome.status.ok()) claimed = bytes;
  return outcome.status.ok();
}

void Piece::Reset() {
  quota->Give(outcome.charged_bytes);
  for (int step = 0; step_quota != nullptr && step < std::ssize(outcome.step_bytes); ++step) {
    step_quota->Give(step, outcome.step_bytes[step]);
  }
  outcome = {};
}

}  // namespace warpstring
