#include "client/cli/bench/workload.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"

namespace warpstring::cli::bench {
namespace {

// The tags and lengths around a request's rows, or their span.
constexpr size_t kFramingBytes = 64;

size_t WholePages(size_t bytes) { return (bytes + 4095) / 4096 * 4096; }

}  // namespace

absl::StatusOr<Workload> Workload::Create(const Operation& operation, const Corpus& corpus,
                                          size_t count, const Plan& plan,
                                          const OutputAreas& areas) {
  Workload workload(operation);
  const std::string_view text(corpus.text.data(), corpus.pieces[count - 1].end());
  const bool shared = plan.transport == Transport::kShm;
  if (shared) {
    if (absl::Status status = workload.Share(text, areas); !status.ok()) return status;
  }
  std::string& wire = *workload.wire_;
  wire.reserve(count * (operation.ByteSizeLong() + kFramingBytes) + (shared ? 0 : text.size()));

  v1::StreamRequest message = operation;
  const bool fits = Visit(operation, message, [&](auto& request) {
    v1::Packed& packed = *request.mutable_input()->mutable_packed();
    if (plan.row_bytes == 0) {
      packed.set_lines(true);
    } else {
      packed.set_row_bytes(static_cast<int32_t>(plan.row_bytes));
    }
    for (size_t i = 0; i < count; ++i) {
      const Piece& piece = corpus.pieces[i];
      if (piece.fields > 0) packed.set_offsets(corpus.OffsetsOf(piece));
      if (shared) {
        *packed.mutable_shared_data() = workload.region_->Span(piece.offset, piece.size);
      } else {
        packed.mutable_data()->assign(text.substr(piece.offset, piece.size));
      }
      if (!(plan.transport == Transport::kStream ? message.AppendToString(&wire)
                                                 : request.AppendToString(&wire))) {
        return false;
      }
      workload.bounds_.push_back(wire.size());
    }
    return true;
  });
  if (!fits) return absl::InvalidArgumentError(corpus.name + ": a line must be under 2 GiB");
  return workload;
}

absl::Status Workload::Share(std::string_view text, const OutputAreas& areas) {
  const size_t first = WholePages(text.size());
  const size_t stride = WholePages(areas.bytes);
  absl::StatusOr<client::SharedRegion> region =
      client::SharedRegion::Attach(areas.socket, first + areas.count * stride);
  if (!region.ok()) {
    return {region.status().code(),
            absl::StrCat("cannot share ", text.size(), " bytes of input and ", areas.count,
                         " output areas of ", stride, " bytes: ", region.status().message())};
  }
  region_ = *std::move(region);
  std::ranges::copy(text, region_->bytes().begin());
  for (size_t slot = 0; slot < areas.count; ++slot) {
    v1::StreamRequest message;
    Visit(operation_, message, [&](auto& request) {
      *request.mutable_shared_output() = region_->Span(first + slot * stride, stride);
      suffixes_.push_back(request.SerializeAsString());
    });
  }
  return absl::OkStatus();
}

}  // namespace warpstring::cli::bench
