#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/columns.h"
#include "kernels/core/input.h"
#include "warpstring/v1/rows.pb.h"

namespace warpstring {

enum class RowsForm : uint8_t { kTexts, kBlobs, kPacked };

RowsForm FormOf(const v1::Rows& rows);

// A view of a request's `input`. If it is packed, its buffers are `data` and `offsets`.
absl::StatusOr<Input> DecodeRows(const v1::Rows& rows, std::string_view data,
                                 std::string_view offsets);

// `offsets` holds rows + 1 int32_t values. Texts fail on the first row that is not UTF-8.
absl::Status EncodeRows(RowsForm form, Column data, Column offsets, v1::Rows& rows);

}  // namespace warpstring
