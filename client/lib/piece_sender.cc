#include "client/lib/piece_sender.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "client/lib/server_errors.h"
#include "warpstring/error_detail.h"

namespace warpstring::client {
namespace {

// So a HashRequest with only this field and the input can be merged into any of the others.
constexpr int kOutputField = v1::HashRequest::kSharedOutputFieldNumber;
static_assert(kOutputField == int{v1::TransformRequest::kSharedOutputFieldNumber} &&
              kOutputField == int{v1::SearchRequest::kSharedOutputFieldNumber} &&
              kOutputField == int{v1::HashWindowsRequest::kSharedOutputFieldNumber} &&
              kOutputField == int{v1::MinHashRequest::kSharedOutputFieldNumber} &&
              kOutputField == int{v1::NearestRequest::kSharedOutputFieldNumber});

// Whether the server refused the request, and so is done with it. After any other error it may
// still be at work.
bool IsRefusal(const absl::Status& status) {
  return GetErrorDetail(status).has_value() &&
         (absl::IsInvalidArgument(status) || absl::IsOutOfRange(status) ||
          absl::IsResourceExhausted(status) || absl::IsNotFound(status));
}

int64_t WeightThatFits(const absl::Status& status, int64_t weight, int64_t area_bytes) {
  constexpr double kMargin = 0.75;
  const v1::ErrorDetail detail = GetErrorDetail(status).value_or(v1::ErrorDetail());
  if (detail.field() != "shared_output" || detail.needed() <= area_bytes) return weight / 2;
  const double share = kMargin * area_bytes / detail.needed();
  return std::min(weight / 2, static_cast<int64_t>(share * weight));
}

// Empty if the piece is to go through gRPC after all.
std::optional<Delivery> SendThroughSlot(const PieceSender& sender, const RowSlice& rows) {
  const int64_t input_bytes = rows.PlacedBytes();
  const int64_t area_bytes = sender.slots->slot_bytes() - input_bytes;
  if (area_bytes < input_bytes) return std::nullopt;
  std::unique_ptr<SlotPool::Slot> slot = sender.slots->Take(sender.limit);
  if (slot == nullptr) return std::nullopt;
  const SharedRegion& region = slot->region();
  v1::HashRequest spans;
  v1::EditDistanceRequest sides;  // It has no `shared_output`, so its reply holds its result.
  if (sender.method == MethodPath("EditDistance")) {
    if (!rows.Place(region, sides)) return std::nullopt;
  } else {
    if (!rows.Place(region, *spans.mutable_input()->mutable_packed())) return std::nullopt;
    *spans.mutable_shared_output() = region.Span(input_bytes, area_bytes);
  }
  const Transport::Message* placed = &spans;
  if (sides.has_left()) placed = &sides;

  Delivery delivery = {.message = sender.join.NewMessage(), .sent = absl::Now()};
  const absl::Status& status = delivery.status = sender.calls.Call(
      {.method = sender.method, .parts = {&sender.head, placed}, .has_shared_output = true},
      *delivery.message);
  if (status.ok()) {
    delivery.slot = std::move(slot);
    if (!sender.join.Accepts(delivery.Reply(rows))) return std::nullopt;
    return delivery;
  }
  if (HasReason(status, "UNKNOWN_REGION")) {
    slot->NoteUnknown();
    return std::nullopt;
  }
  if (!IsRefusal(status)) slot->Spoil();
  const bool is_lost = absl::IsUnavailable(status) && !GetErrorDetail(status).has_value();
  // The server answers INTERNAL when a hung GPU may still write the slot. It can redo the work
  // anywhere but there.
  if (is_lost || absl::IsInternal(status)) return std::nullopt;
  if (IsTooLarge(status) && !BlamesPatterns(status)) {
    // A reply through gRPC may be far larger than a slot.
    if (!rows.HasSeveralRows()) return std::nullopt;
    delivery.smaller_weight = WeightThatFits(status, rows.weight(), area_bytes);
  }
  return delivery;
}

}  // namespace

Delivery PieceSender::Send(const RowSlice& rows) const {
  if (slots != nullptr) {
    if (std::optional<Delivery> delivery = SendThroughSlot(*this, rows)) {
      return *std::move(delivery);
    }
  }
  Delivery delivery = {.message = join.NewMessage(), .sent = absl::Now()};
  delivery.status =
      calls.Call({.method = method, .parts = {&head}, .rows = &rows}, *delivery.message);
  if (!IsTooLarge(delivery.status) || BlamesPatterns(delivery.status)) return delivery;
  if (rows.HasSeveralRows()) {
    delivery.smaller_weight = rows.weight() / 2;
  } else if (!rows.empty()) {
    delivery.status = BlameFirstRow(delivery.status);
  }
  return delivery;
}

}  // namespace warpstring::client
