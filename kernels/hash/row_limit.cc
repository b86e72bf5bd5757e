#include "kernels/hash/row_limit.h"

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {

absl::Status RowLimit::TooCostly(int32_t row) const {
  return LimitExceeded(absl::StrCat("the row is longer than the limit of ", max_bytes_,
                                    " bytes for these parameters; send shorter rows, or ", remedy_),
                       {.reason = "HASH_TOO_COSTLY", .field = "input", .row = row});
}

void RowLimit::Enforce(const HostRows& rows, Piece& piece) const {
  if (rows.bytes() <= max_bytes_) return;
  for (int32_t row = 0; row < rows.count(); ++row) {
    if (std::ssize(rows.Row(row)) > max_bytes_) return piece.outcome.status.Update(TooCostly(row));
  }
}

}  // namespace warpstring
