#include "client/cli/sketch/sketcher.h"

#include <algorithm>
#include <utility>

#include "client/cli/row_command.h"

namespace warpstring::cli::sketch {
namespace {

constexpr size_t kBatchesInFlight = 16;
constexpr size_t kSignatureWriteBytes = size_t{256} << 10;

}  // namespace

Sketcher::Sketcher(Client client, Parameters parameters, size_t batch_bytes, Output& output)
    : client_(std::move(client)),
      parameters_(std::move(parameters)),
      most_overlap_(std::ranges::max(parameters_.ksizes) - 1),
      batch_bytes_(std::max(batch_bytes, 2 * (most_overlap_ + 1))),
      output_(output) {}

void Sketcher::BeginSignature(Label label) {
  EndSequence();
  batch_.label_bytes += sizeof(Start) + label.filename.size() + label.name.value_or("").size();
  batch_.starts.push_back({batch_.rows, std::move(label)});
}

void Sketcher::BeginSequence() {
  EndSequence();
  sequence_start_ = batch_.lines.size();
  ++batch_.rows;
}

void Sketcher::EndSequence() {
  if (sequence_start_.has_value()) batch_.lines += '\n';
  sequence_start_.reset();
  if (batch_.lines.size() + batch_.label_bytes >= batch_bytes_) Send();
}

void Sketcher::AddBases(std::string_view bases) {
  while (batch_.lines.size() + bases.size() > batch_bytes_) {
    const size_t room = batch_bytes_ - batch_.lines.size();
    batch_.lines.append(bases.substr(0, room));
    bases.remove_prefix(room);
    Batch next = {.rows = 1,
                  .overlap = std::min(most_overlap_, batch_.lines.size() - *sequence_start_)};
    next.lines.reserve(batch_bytes_ + 1);
    next.lines.append(batch_.lines, batch_.lines.size() - next.overlap);
    batch_.lines += '\n';
    Send();
    batch_ = std::move(next);
    sequence_start_ = 0;
  }
  batch_.lines.append(bases);
}

void Sketcher::Finish() {
  EndSequence();
  Send();
  while (!in_flight_.empty()) TakeOldest();
  WriteSignature();
  text_ += "]\n";
  Flush();
}

void Sketcher::Send() {
  Batch batch = std::exchange(batch_, {});
  if (in_flight_.size() == kBatchesInFlight) TakeOldest();
  if (!status_.ok()) return;
  in_flight_.push_back(
      std::async(std::launch::async, &Sketcher::HashBatch, this, std::move(batch)));
}

absl::StatusOr<Sketcher::Batch> Sketcher::HashBatch(Batch batch) const {
  v1::HashWindowsRequest request;
  request.mutable_dna()->set_seed(parameters_.seed);
  request.set_scaled(parameters_.scaled);
  for (const int32_t ksize : parameters_.ksizes) {
    request.set_window_bytes(ksize);
    // A shorter k-mer needs less of the overlap, and would be counted twice in the rest.
    const size_t skipped = batch.overlap - std::min<size_t>(batch.overlap, ksize - 1);
    absl::StatusOr<v1::HashWindowsResponse> reply =
        client_.HashWindows(request, {.lines = std::string_view(batch.lines).substr(skipped)});
    if (!reply.ok()) return reply.status();
    const auto& offsets = reply->row_offsets();
    if (offsets.size() != batch.rows + 1 || !std::is_sorted(offsets.begin(), offsets.end()) ||
        std::cmp_not_equal(*offsets.rbegin(), reply->values_size())) {
      return MismatchedReply();
    }
    batch.hashes.push_back(*std::move(reply));
  }
  return batch;
}

void Sketcher::TakeOldest() {
  absl::StatusOr<Batch> batch = in_flight_.front().get();
  in_flight_.pop_front();
  status_.Update(batch.status());
  if (!status_.ok()) return;
  int64_t row = 0;
  for (Start& start : batch->starts) {
    Count(*batch, std::exchange(row, start.row), start.row);
    WriteSignature();
    signature_ = Signature{.label = std::move(start.label)};
    signature_->counts.resize(parameters_.ksizes.size());
  }
  Count(*batch, row, batch->rows);
}

void Sketcher::Count(const Batch& batch, int64_t first_row, int64_t end_row) {
  for (size_t k = 0; k < batch.hashes.size(); ++k) {
    const v1::HashWindowsResponse& hashes = batch.hashes[k];
    const uint32_t* const offsets = hashes.row_offsets().data();
    for (uint32_t i = offsets[first_row]; i < offsets[end_row]; ++i) {
      ++signature_->counts[k][hashes.values(static_cast<int>(i))];
    }
  }
}

void Sketcher::WriteSignature() {
  if (!signature_.has_value() || !status_.ok()) return;
  if (written_++ > 0) text_ += ",\n";
  status_ = signature_->AppendJson(parameters_, text_);
  if (text_.size() >= kSignatureWriteBytes) Flush();
}

void Sketcher::Flush() {
  if (status_.ok()) output_.Write(text_);
  text_.clear();
  status_.Update(output_.status());
}

}  // namespace warpstring::cli::sketch
