#include "client/lib/join.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "client/lib/server_errors.h"
#include "client/lib/utf8.h"

namespace warpstring::client {
namespace {

using google::protobuf::RepeatedField;
using Form = RowSlice::Form;

absl::Status Mismatch() {
  return absl::InternalError("the server's reply does not fit the request");
}

absl::Status TooLarge(const std::string& cause) {
  v1::ErrorDetail detail;
  detail.set_reason("RESULT_TOO_LARGE");
  return DetailedError(absl::StatusCode::kResourceExhausted,
                       cause + "; divide the input among several calls", detail);
}

absl::Status SetChanged(const char* field) {
  v1::ErrorDetail detail;
  detail.set_reason(kSetChanged);
  detail.set_field(field);
  return DetailedError(absl::StatusCode::kUnavailable,
                       "the named set changed during the call, or differs between replicas",
                       detail);
}

// Finds a reply's arrays, in the message or in the region.
template <typename Response>
class Arrays {
 public:
  explicit Arrays(const PieceReply& reply)
      : message_(static_cast<const Response&>(reply.message)), region_(reply.region) {}

  const Response& message() const { return message_; }
  bool ok() const { return ok_; }
  int64_t bytes() const { return bytes_; }

  template <typename Field>
  auto Get(const char* name, const Field& field) {
    using T = typename Field::value_type;
    absl::Span<const T> array(field.data(), field.size());
    if (region_ != nullptr) {
      const absl::StatusOr<absl::Span<const T>> shared = region_->Array<T>(message_, name);
      ok_ = ok_ && shared.ok();
      array = shared.value_or(absl::Span<const T>());
    }
    bytes_ += static_cast<int64_t>(array.size() * sizeof(T));
    return array;
  }

 private:
  const Response& message_;
  const SharedRegion* region_;
  bool ok_ = true;
  int64_t bytes_ = 0;
};

template <typename Response>
class TypedJoin : public Join {
 public:
  TypedJoin(Response& whole, int64_t max_bytes) : whole_(whole), max_bytes_(max_bytes) {}

  std::unique_ptr<google::protobuf::MessageLite> NewMessage() const final {
    return std::make_unique<Response>();
  }

  absl::Status Add(const PieceReply& reply, double progress) final {
    auto& message = static_cast<Response&>(reply.message);
    if (!start_.has_value() && progress == 1 && reply.region == nullptr) {
      whole_ = std::move(message);
      return absl::OkStatus();
    }
    progress_ = progress;
    const absl::StatusOr<int64_t> rows = AddResult(reply);
    if (!rows.ok()) return rows.status();
    if (*rows != reply.rows.rows().value_or(*rows)) return Mismatch();
    rows_ += *rows;
    AddExecution(message.execution(), reply.sent);
    return absl::OkStatus();
  }

  int64_t rows() const final { return rows_; }

 protected:
  // Returns the number of the piece's rows.
  virtual absl::StatusOr<int64_t> AddResult(const PieceReply& reply) = 0;

  absl::Status Charge(int64_t bytes) {
    bytes_ += bytes;
    if (bytes_ <= max_bytes_) return absl::OkStatus();
    return TooLarge(absl::StrCat("the result is larger than the ", max_bytes_,
                                 " bytes that one message holds"));
  }

  // Growing by doubling would copy a large result again. Pages that are never written cost nothing.
  size_t Capacity(size_t needed, size_t item_bytes) const {
    constexpr double kMargin = 1.1;
    constexpr double kLeastProgress = 1.0 / 1024;
    const double guess =
        progress_ == 1 ? 0 : kMargin * needed / std::max(progress_, kLeastProgress);
    return std::max(needed, std::min(static_cast<size_t>(guess), max_bytes_ / item_bytes));
  }

  template <typename T>
  void Append(absl::Span<const T> values, RepeatedField<T>& field, int64_t addend = 0) const {
    if (values.empty()) return;
    const size_t needed = field.size() + values.size();
    if (std::cmp_greater(needed, field.Capacity())) field.Reserve(Capacity(needed, sizeof(T)));
    std::ranges::transform(values, field.AddNAlreadyReserved(values.size()),
                           [shift = static_cast<T>(addend)](T value) { return value + shift; });
  }

  void Reserve(size_t more, std::string& bytes) const {
    const size_t needed = bytes.size() + more;
    if (needed > bytes.capacity()) bytes.reserve(Capacity(needed, 1));
  }

  Response& whole_;

 private:
  // The pieces overlap, so the run is the time from the first one's start to the last one's end.
  void AddExecution(const v1::Execution& piece, absl::Time sent) {
    v1::Execution& whole = *whole_.mutable_execution();
    const absl::Time start = sent + absl::Microseconds(piece.queue_micros());
    if (!start_.has_value()) {
      start_ = start;
      whole = piece;
      return;
    }
    if (piece.backend() != whole.backend()) whole.set_backend(v1::BACKEND_MIXED);
    whole.set_batch_requests(std::max(whole.batch_requests(), piece.batch_requests()));
    const int64_t end = absl::ToInt64Microseconds(start - *start_) + piece.run_micros();
    whole.set_run_micros(std::max<int64_t>(whole.run_micros(), end));
  }

  const int64_t max_bytes_;
  int64_t bytes_ = 0;
  int64_t rows_ = 0;
  double progress_ = 0;
  std::optional<absl::Time> start_;  // Of the first piece's first batch.
};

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
    if (!packed.IsSound()) return Mismatch();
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
    if (!arrays.ok()) return Mismatch();
    if (whole_.set_id().empty()) whole_.set_set_id(piece.set_id());
    if (whole_.set_id() != piece.set_id()) return SetChanged("patterns.name");

    // Only REPORT_PATTERN_COUNTS has entries without rows.
    if (hit_rows.empty()) {
      if (ids.size() != counts.size()) return Mismatch();
      AddCounts(ids, counts);
    } else {
      if (rows() + hit_rows.back() > std::numeric_limits<uint32_t>::max()) {
        return TooLarge("the rows of a search are numbered with 32 bits");
      }
      if (absl::Status status = Charge(arrays.bytes()); !status.ok()) return status;
      Append(hit_rows, *whole_.mutable_rows(), rows());
      Append(ids, *whole_.mutable_pattern_ids());
      Append(starts, *whole_.mutable_starts());
      Append(ends, *whole_.mutable_ends());
      Append(counts, *whole_.mutable_counts());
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

class HashJoin final : public TypedJoin<v1::HashResponse> {
 public:
  using TypedJoin::TypedJoin;

 private:
  absl::StatusOr<int64_t> AddResult(const PieceReply& reply) override {
    Arrays<v1::HashResponse> arrays(reply);
    const auto values = arrays.Get("values", arrays.message().values());
    if (!arrays.ok()) return Mismatch();
    if (absl::Status status = Charge(arrays.bytes()); !status.ok()) return status;
    Append(values, *whole_.mutable_values());
    return std::ssize(values);
  }
};

class HashWindowsJoin final : public TypedJoin<v1::HashWindowsResponse> {
 public:
  using TypedJoin::TypedJoin;

 private:
  absl::StatusOr<int64_t> AddResult(const PieceReply& reply) override {
    Arrays<v1::HashWindowsResponse> arrays(reply);
    const auto offsets = arrays.Get("row_offsets", arrays.message().row_offsets());
    const auto positions = arrays.Get("positions", arrays.message().positions());
    const auto values = arrays.Get("values", arrays.message().values());
    if (!arrays.ok() || offsets.empty() || offsets.front() != 0 ||
        offsets.back() != values.size()) {
      return Mismatch();
    }
    if (absl::Status status = Charge(arrays.bytes()); !status.ok()) return status;
    Append(offsets.subspan(whole_.row_offsets().empty() ? 0 : 1), *whole_.mutable_row_offsets(),
           whole_.values_size());
    Append(positions, *whole_.mutable_positions());
    Append(values, *whole_.mutable_values());
    return std::ssize(offsets) - 1;
  }
};

class MultiplyJoin final : public TypedJoin<v1::MultiplyResponse> {
 public:
  using TypedJoin::TypedJoin;

 private:
  absl::StatusOr<int64_t> AddResult(const PieceReply& reply) override {
    const auto& field = static_cast<const v1::MultiplyResponse&>(reply.message).products();
    const absl::Span<const int32_t> products(field.data(), field.size());
    absl::Status status = Charge(static_cast<int64_t>(products.size() * sizeof(int32_t)));
    if (!status.ok()) return status;
    Append(products, *whole_.mutable_products());
    return std::ssize(products);
  }
};

}  // namespace

std::unique_ptr<Join> MakeJoin(v1::TransformResponse& whole, int64_t max_bytes) {
  return std::make_unique<TransformJoin>(whole, max_bytes);
}

std::unique_ptr<Join> MakeJoin(v1::SearchResponse& whole, int64_t max_bytes) {
  return std::make_unique<SearchJoin>(whole, max_bytes);
}

std::unique_ptr<Join> MakeJoin(v1::HashResponse& whole, int64_t max_bytes) {
  return std::make_unique<HashJoin>(whole, max_bytes);
}

std::unique_ptr<Join> MakeJoin(v1::HashWindowsResponse& whole, int64_t max_bytes) {
  return std::make_unique<HashWindowsJoin>(whole, max_bytes);
}

std::unique_ptr<Join> MakeJoin(v1::MultiplyResponse& whole, int64_t max_bytes) {
  return std::make_unique<MultiplyJoin>(whole, max_bytes);
}

}  // namespace warpstring::client
