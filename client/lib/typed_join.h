#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "client/lib/join.h"
#include "client/lib/server_errors.h"

namespace warpstring::client {

inline absl::Status ReplyMismatch() {
  return absl::InternalError("the server's reply does not fit the request");
}

inline absl::Status ResultTooLarge(const std::string& cause) {
  v1::ErrorDetail detail;
  detail.set_reason("RESULT_TOO_LARGE");
  return DetailedError(absl::StatusCode::kResourceExhausted,
                       cause + "; divide the input among several calls", detail);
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

// The base of each operation's join.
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
    if (*rows != reply.rows.rows().value_or(*rows)) return ReplyMismatch();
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
    return ResultTooLarge(absl::StrCat("the result is larger than the ", max_bytes_,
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
  void Append(absl::Span<const T> values, google::protobuf::RepeatedField<T>& field,
              int64_t addend = 0) const {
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

}  // namespace warpstring::client
