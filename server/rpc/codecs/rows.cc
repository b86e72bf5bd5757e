#include "server/rpc/codecs/rows.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/rpc/utf8.h"

namespace warpstring {
namespace {

absl::StatusOr<Input> DecodePacked(const v1::Packed& packed, std::string_view data,
                                   std::string_view offsets) {
  if (packed.has_offsets() || packed.has_shared_offsets()) return Input::FromOffsets(data, offsets);
  if (packed.has_row_bytes()) return Input::FromFixed(data, packed.row_bytes());
  if (packed.lines()) return Input::FromLines(data);
  return InvalidArgument("packed rows need offsets, row_bytes, or lines set to true",
                         {.reason = "MISSING_FIELD", .field = "input.packed"});
}

absl::Status NotUtf8(int64_t row, size_t byte) {
  return InvalidArgument(
      absl::StrCat("the result is not UTF-8 at byte ", byte,
                   ", so it cannot be returned as texts; send the rows as blobs"),
      {.reason = "RESULT_NOT_UTF8", .field = "input.texts", .row = row});
}

}  // namespace

RowsForm FormOf(const v1::Rows& rows) {
  if (rows.has_packed()) return RowsForm::kPacked;
  return rows.blobs().empty() ? RowsForm::kTexts : RowsForm::kBlobs;
}

absl::StatusOr<Input> DecodeRows(const v1::Rows& rows, std::string_view data,
                                 std::string_view offsets) {
  const bool has_texts = !rows.texts().empty();
  const bool has_blobs = !rows.blobs().empty();
  if ((has_texts && has_blobs) || (rows.has_packed() && (has_texts || has_blobs))) {
    return InvalidArgument("set at most one of texts, blobs and packed",
                           {.reason = "CONFLICTING_FIELDS", .field = "input"});
  }
  if (rows.has_packed()) return DecodePacked(rows.packed(), data, offsets);
  if (!has_texts && !has_blobs) return Input();
  const auto& strings = has_texts ? rows.texts() : rows.blobs();
  return Input::FromStrings({strings.data(), static_cast<size_t>(strings.size())});
}

absl::Status EncodeRows(RowsForm form, Column data, Column offsets, v1::Rows& rows) {
  if (form == RowsForm::kPacked) {
    rows.mutable_packed()->set_data(std::move(data));
    rows.mutable_packed()->set_offsets(std::move(offsets));
    return absl::OkStatus();
  }
  const absl::Span<const int32_t> bounds = Values<int32_t>(offsets);
  const int count = static_cast<int>(bounds.size()) - 1;
  auto& strings = form == RowsForm::kTexts ? *rows.mutable_texts() : *rows.mutable_blobs();
  strings.Reserve(count);
  for (int row = 0; row < count; ++row) {
    const std::string_view bytes(data.data() + bounds[row], bounds[row + 1] - bounds[row]);
    if (form == RowsForm::kTexts) {
      if (const size_t valid = ValidUtf8Bytes(bytes); valid < bytes.size()) {
        return NotUtf8(row, valid);
      }
    }
    strings.Add()->assign(bytes);
  }
  return absl::OkStatus();
}

}  // namespace warpstring
