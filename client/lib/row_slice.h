#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "warpstring/shared_region.h"
#include "warpstring/v1/arithmetic.pb.h"
#include "warpstring/v1/distance.pb.h"
#include "warpstring/v1/rows.pb.h"

namespace warpstring::client {

// Consecutive rows of a caller's input, read where they lie. Multiply's rows are its pairs of
// factors, and EditDistance's its pairs of rows, unless it has only one row on the right.
class RowSlice {
 public:
  enum class Form : uint8_t { kTexts, kBlobs, kOffsets, kFixed, kLines, kPairs, kRowPairs };

  // INVALID_ARGUMENT for input that cannot be cut, which the server would refuse too.
  static absl::StatusOr<RowSlice> Of(const v1::Rows& rows);
  static absl::StatusOr<RowSlice> Of(const v1::MultiplyRequest& request);
  static absl::StatusOr<RowSlice> Of(const v1::EditDistanceRequest& request);
  static RowSlice OfLines(std::string_view text);

  Form form() const { return form_; }
  // About the bytes that the rows take in a request: at least one a row.
  int64_t weight() const;
  bool empty() const { return weight() == 0; }
  bool HasSeveralRows() const;
  // Lines are never counted here.
  std::optional<int64_t> rows() const;
  // This reads them, if need be.
  int64_t CountRows() const;

  // Removes and returns the most rows that weigh up to `max_weight`, but at least one if any.
  RowSlice TakeFront(int64_t max_weight);

  // The rows as the fields of a serialized request. WriteWire returns the end of what it wrote.
  size_t WireBytes() const;
  uint8_t* WriteWire(uint8_t* out) const;

  // The rows as a message, in their own form. Not for pairs.
  v1::Rows Copy() const;

  // At least the bytes that Place uses.
  int64_t PlacedBytes() const;
  // Copies the rows to the start of `region`, and describes them in `packed`. False for pairs, and
  // for texts that are not UTF-8, since the server checks that of no packed rows.
  bool Place(const SharedRegion& region, v1::Packed& packed) const;
  // The same for pairs of rows, and for rows that are all measured against one.
  bool Place(const SharedRegion& region, v1::EditDistanceRequest& request) const;

 private:
  static constexpr int64_t kInt32Bytes = sizeof(int32_t);

  struct RowPair {
    std::string_view left;
    std::string_view right;
  };
  using Side = std::string_view RowPair::*;

  explicit RowSlice(Form form) : form_(form) {}

  static absl::StatusOr<RowSlice> OfOffsets(std::string_view data, std::string_view offsets);

  bool HoldsStrings() const { return form_ == Form::kTexts || form_ == Form::kBlobs; }
  int64_t Offset(int64_t row) const;
  size_t OffsetsBytes() const { return (rows_ + 1) * sizeof(int32_t); }
  RowSlice TakeRows(int64_t rows, int64_t bytes);
  void WriteOffsets(char* out) const;
  size_t PackedWireBytes() const;
  size_t RowsWireBytes() const;
  int64_t BytesOfRow(int64_t row) const;
  size_t SideBytes(Side side) const;
  size_t SideWireBytes(Side side) const;
  uint8_t* WriteSideData(Side side, uint8_t* out) const;
  uint8_t* WriteSideOffsets(Side side, uint8_t* out) const;
  uint8_t* WriteSide(int field, Side side, uint8_t* out) const;

  Form form_;
  int64_t rows_ = 0;            // Unused for lines.
  int64_t bytes_ = 0;           // Of the rows, or of one side of the factors.
  const char* data_ = nullptr;  // The first row, or the first left factor.
  const char* side_ = nullptr;  // Its offset, or the first right factor.
  const std::string* const* strings_ = nullptr;
  int32_t row_bytes_ = 0;
  std::shared_ptr<const std::vector<RowPair>> all_pairs_;
  const RowPair* pairs_ = nullptr;  // Points into all_pairs_.
};

}  // namespace warpstring::client
