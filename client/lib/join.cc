#include "client/lib/join.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "client/lib/server_errors.h"
#include "client/lib/typed_join.h"
#include "client/lib/utf8.h"

namespace warpstring::client {
namespace {

using Form = RowSlice::Form;

absl::Status SetChanged(const char* field) {
  v1::ErrorDetail detail;
  detail.set_reason(kSetChanged);
  detail.set_field(field);
  return DetailedError(absl::StatusCode::kUnavailable,
                       "the named set changed during the call, or differs between replicas",
                       detail);
}

// Transform's result as data and offsets, which need not be aligned.
class PackedRows {
 public:
  explicit PackedRows(const PieceReply& reply) {
    Arrays<v1::TransformResponse> arrays(reply);
    const v1::Packed& packed = arrays.message().output().packed();
    data_ = arrays.Get("data", packed.data());
    offsets_ = arrays.Get("offsets", packed.offsets());
  }

  bool IsSound() const {
    if (offsets_.empty() || offsets_.size() % sizeof(int32_t) != 0 || Offset(0) < 0) return false;
    bool rises = true;
    for (int64_t row = 0; row < rows(); ++row) rises &= Offset(row) <= Offset(row + 1);
    return rises && std::cmp_less_equal(Offset(rows()), data_.size());
  }

  int64_t rows() const { return static_cast<int64_t>(offsets_.size() / sizeof(int32_t)) - 1; }
  int32_t Offset(int64_t row) const {
    int32_t offset = 0;
    std::memcpy(&offset, offsets_.data() + (row * sizeof(offset)), sizeof(offset));
    return offset;
  }
  std::string_view Bytes(int64_t first_row, int64_t end_row) const {
    return {data_.data() + Offset(first_row),
            static_cast<size_t>(Offset(end_row) - Offset(first_row))};
  }

 private:
  absl::Span<const char> data_;
  absl::Span<const char> offsets_;
};

class TransformJoin final : public TypedJoin<v1::TransformResponse> {
 public:
  using TypedJoin::TypedJoin;

  bool Accepts(const PieceReply& reply) const override {
    if (reply.rows.form() != Form::kTexts || reply.region == nullptr) return true;
    const PackedRows packed(reply);
    if (!packed.IsSound()) return false;
    for (int64_t row = 0; row < packed.rows(); ++row) {
      if (!IsUtf8(packed.Bytes(row, row + 1))) return false;
    }
    return true;
  }

 private:
  using Strings = google::protobuf::RepeatedPtrField<std::string>;

  static Strings& StringsOf(v1::TransformResponse& response, Form form) {
    v1::Rows& output = *response.mutable_output();
    return form == Form::kTexts ? *output.mutable_texts() : *output.mutable_blobs();
  }

  absl::StatusOr<int64_t> AddResult(const PieceReply& reply) override {
    const Strings& ids = static_cast<const v1::TransformResponse&>(reply.message).set_ids();
    if (whole_.set_ids().empty()) *whole_.mutable_set_ids() = ids;
    if (!std::equal(ids.begin(), ids.end(), whole_.set_ids().begin(), whole_.set_ids().end())) {
      return SetChanged("steps.replace.patterns.name");
    }
    const Form form = reply.rows.form();
    const bool wants_strings = form == Form::kTexts || form == Form::kBlobs;
    if (wants_strings && reply.region == nullptr) {
      return MoveStrings(StringsOf(static_cast<v1::TransformResponse&>(reply.message), form),
                         StringsOf(whole_, form));
    }
    const PackedRows packed(reply);
    if (!packed.IsSound()) return ReplyMismatch();
    const int64_t rows = packed.rows();
    absl::Status status = Charge(std::ssize(packed.Bytes(0, rows)) + (rows * kRowBytes));
    if (!status.ok()) return status;
    if (wants_strings) {
      Strings& strings = StringsOf(whole_, form);
      for (int64_t row = 0; row < rows; ++row) strings.Add()->assign(packed.Bytes(row, row + 1));
    } else {
      AppendPacked(packed);
    }
    return rows;
  }

  absl::StatusOr<int64_t> MoveStrings(Strings& from, Strings& to) {
    for (std::string& row : from) {
      if (absl::Status status = Charge(std::ssize(row) + kRowBytes); !status.ok()) return status;
      to.Add(std::move(row));
    }
    return from.size();
  }

  void AppendPacked(const PackedRows& packed) {
    std::string& data = *whole_.mutable_output()->mutable_packed()->mutable_data();
    std::string& offsets = *whole_.mutable_output()->mutable_packed()->mutable_offsets();
    if (offsets.empty()) offsets.resize(sizeof(int32_t));
    const int64_t rows = packed.rows();
    const int32_t shift = static_cast<int32_t>(data.size()) - packed.Offset(0);
    const size_t start = offsets.size();
    Reserve(rows * sizeof(int32_t), offsets);
    offsets.resize(start + (rows * sizeof(int32_t)));
    char* const out = offsets.data() + start;
    for (int64_t row = 0; row < rows; ++row) {
      const int32_t end = packed.Offset(row + 1) + shift;
      std::memcpy(out + (row * sizeof(end)), &end, sizeof(end));
    }
    Reserve(packed.Bytes(0, rows).size(), data);
    data.append(packed.Bytes(0, rows));
  }

  // An offset, or about a string's tag and length.
  static constexpr int64_t kRowBytes = sizeof(int32_t);
};

class SearchJoin final : public TypedJoin<v1::SearchResponse> {
 public:
  using TypedJoin::TypedJoin;

 private:
  absl::StatusOr<int64_t> AddResult(const PieceReply& reply) override {
    Arrays<v1::SearchResponse> arrays(reply);
    const v1::SearchResponse& piece = arrays.message();
    const auto hit_rows = arrays.Get("rows", piece.rows());
    const auto ids = arrays.Get("pattern_ids", piece.pattern_ids());
    const auto starts = arrays.Get("starts", piece.starts());
    const auto ends = arrays.Get("ends", piece.ends());
    const auto counts = arrays.Get("counts", piece.counts());
    const auto group_offsets = arrays.Get("group_offsets", piece.group_offsets());
    const auto group_starts = arrays.Get("group_starts", piece.group_starts());
    const auto group_ends = arrays.Get("group_ends", piece.group_ends());
    if (!arrays.ok()) return ReplyMismatch();
    if (!group_offsets.empty() &&
        (group_offsets.size() != hit_rows.size() + 1 || group_offsets.front() != 0 ||
         group_offsets.back() != group_starts.size() || group_ends.size() != group_starts.size())) {
      return ReplyMismatch();
    }
    if (whole_.set_id().empty()) whole_.set_set_id(piece.set_id());
    if (whole_.set_id() != piece.set_id()) return SetChanged("patterns.name");

    // Only REPORT_PATTERN_COUNTS has entries without rows.
    if (hit_rows.empty()) {
      if (ids.size() != counts.size()) return ReplyMismatch();
      AddCounts(ids, counts);
    } else {
      if (rows() + hit_rows.back() > std::numeric_limits<uint32_t>::max()) {
        return ResultTooLarge("the rows of a search are numbered with 32 bits");
      }
      if (absl::Status status = Charge(arrays.bytes()); !status.ok()) return status;
      Append(hit_rows, *whole_.mutable_rows(), rows());
      Append(ids, *whole_.mutable_pattern_ids());
      Append(starts, *whole_.mutable_starts());
      Append(ends, *whole_.mutable_ends());
      Append(counts, *whole_.mutable_counts());
    }
    if (!group_offsets.empty()) {
      Append(group_offsets.subspan(whole_.group_offsets().empty() ? 0 : 1),
             *whole_.mutable_group_offsets(), whole_.group_starts_size());
      Append(group_starts, *whole_.mutable_group_starts());
      Append(group_ends, *whole_.mutable_group_ends());
      whole_.mutable_group_names()->insert(piece.group_names().begin(), piece.group_names().end());
    }
    whole_.mutable_labels()->insert(piece.labels().begin(), piece.labels().end());
    if (whole_.cpu_patterns().empty()) *whole_.mutable_cpu_patterns() = piece.cpu_patterns();
    whole_.set_total(whole_.total() + piece.total());
    whole_.set_row_count(rows() + piece.row_count());
    return piece.row_count();
  }

  // Both lists are ordered by pattern.
  void AddCounts(absl::Span<const uint32_t> ids, absl::Span<const uint64_t> counts) {
    if (ids.empty()) return;
    const std::vector<uint32_t> old_ids(whole_.pattern_ids().begin(), whole_.pattern_ids().end());
    const std::vector<uint64_t> old_counts(whole_.counts().begin(), whole_.counts().end());
    whole_.clear_pattern_ids();
    whole_.clear_counts();
    const size_t old_size = std::min(old_ids.size(), old_counts.size());
    size_t old = 0;
    for (size_t added = 0; old < old_size || added < ids.size();) {
      const bool is_old = old < old_size && (added == ids.size() || old_ids[old] <= ids[added]);
      const uint32_t id = is_old ? old_ids[old] : ids[added];
      uint64_t count = is_old ? old_counts[old++] : 0;
      if (added < ids.size() && ids[added] == id) count += counts[added++];
      whole_.add_pattern_ids(id);
      whole_.add_counts(count);
    }
  }
};

}  // namespace

std::unique_ptr<Join> MakeJoin(v1::TransformResponse& whole, int64_t max_bytes) {
  return std::make_unique<TransformJoin>(whole, max_bytes);
}

std::unique_ptr<Join> MakeJoin(v1::SearchResponse& whole, int64_t max_bytes) {
  return std::make_unique<SearchJoin>(whole, max_bytes);
}

}  // namespace warpstring::client
