#include "server/rpc/codecs/shared_spans.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/rpc/codecs/request_room.h"
#include "server/rpc/codecs/rows.h"
#include "server/shm/region_table.h"

namespace warpstring {
namespace {

// Both must lie within their regions, so that nothing overflows.
bool Overlap(const v1::SharedSpan& a, const v1::SharedSpan& b) {
  return std::max(a.offset(), b.offset()) <
             std::min(a.offset() + a.size(), b.offset() + b.size()) &&
         a.region() == b.region();
}

absl::Status CheckSize(int64_t bytes, int64_t limit) {
  if (bytes <= limit) return absl::OkStatus();
  return LimitExceeded(
      absl::StrCat("the request has ", bytes, " bytes in shared memory, over the limit of ", limit,
                   " (--max-shared-request-bytes); send fewer rows at a time"),
      {.reason = "REQUEST_TOO_LARGE", .field = "input.packed", .needed = bytes});
}

}  // namespace

// Asks for the sum, so that a request which could never fit is not told to retry.
absl::Status SharedSpans::Decode(const v1::Rows& input, const v1::SharedSpan* output,
                                 const DecodeContext& context, Plan& plan) {
  if (output != nullptr) {
    const absl::StatusOr<View> area = Resolve(*output, "shared_output", context);
    if (!area.ok()) return area.status();
    output_ = output;
    output_start_ = area->bytes.data();
    plan.output = area->bytes;
    plan.output_pinned = area->pinned;
  }
  return DecodeInput(input, context, plan);
}

void SharedSpans::Describe(absl::Span<const char> part, v1::SharedSpan& span) const {
  span.set_region(output_->region());
  span.set_offset(output_->offset() + (part.data() - output_start_));
  span.set_size(std::ssize(part));
}

absl::StatusOr<SharedSpans::View> SharedSpans::Resolve(const v1::SharedSpan& span,
                                                       const char* field,
                                                       const DecodeContext& context) {
  RegionPtr region = context.regions.Find(span.region());
  if (region == nullptr) {
    return MakeError(
        absl::StatusCode::kNotFound,
        context.regions.options().socket.empty()
            ? "this server has no shared memory, as it was started without --shm-socket"
            : "this server has no such region; attach it again, and keep that "
              "connection open",
        {.reason = "UNKNOWN_REGION", .field = absl::StrCat(field, ".region")});
  }
  const int64_t size = std::ssize(region->bytes());
  if (span.offset() < 0 || span.size() < 0 || span.size() > size - span.offset()) {
    return InvalidArgument(absl::StrCat(span.size(), " bytes at offset ", span.offset(),
                                        " do not lie within the region's ", size),
                           {.reason = "BAD_SPAN", .field = field});
  }
  const View view = {.bytes = region->bytes().subspan(span.offset(), span.size()),
                     .pinned = region->pinned()};
  regions_.push_back(std::move(region));
  return view;
}

absl::StatusOr<SharedSpans::View> SharedSpans::ResolveInput(const v1::SharedSpan& span,
                                                            const char* field,
                                                            const DecodeContext& context) {
  absl::StatusOr<View> view = Resolve(span, field, context);
  if (view.ok() && has_output() && Overlap(span, *output_)) {
    return InvalidArgument(absl::StrCat("shared_output overlaps ", field),
                           {.reason = "OVERLAPPING_SPANS", .field = "shared_output"});
  }
  return view;
}

absl::Status SharedSpans::DecodeInput(const v1::Rows& input, const DecodeContext& context,
                                      Plan& plan) {
  const v1::Packed& packed = input.packed();
  std::string_view data = packed.data();
  std::string_view offsets = packed.offsets();
  if (!context.detached_data.empty()) {
    data = context.detached_data;
    plan.input_pinned = context.detached_pinned;
  } else if (packed.has_shared_data()) {
    const auto view = ResolveInput(packed.shared_data(), "input.packed.shared_data", context);
    if (!view.ok()) return view.status();
    data = {view->bytes.data(), view->bytes.size()};
    plan.input_pinned = view->pinned;
  }
  if (packed.has_shared_offsets()) {
    const auto view = ResolveInput(packed.shared_offsets(), "input.packed.shared_offsets", context);
    if (!view.ok()) return view.status();
    offsets = {view->bytes.data(), view->bytes.size()};
  }
  WS_RETURN_IF_ERROR(CheckSize(packed.shared_data().size() + packed.shared_offsets().size(),
                               context.regions.options().max_request_bytes));
  if (packed.has_shared_offsets()) {
    // Offsets that the client could change after their check would point anywhere.
    WS_RETURN_IF_ERROR(context.room.Grow(std::ssize(offsets)));
    plan.own_data = std::make_unique<const std::string>(offsets);
    offsets = *plan.own_data;
  }
  const absl::StatusOr<Input> rows = DecodeRows(input, data, offsets);
  if (!rows.ok()) return rows.status();
  plan.input = *rows;
  return absl::OkStatus();
}

}  // namespace warpstring
