// The joins of the replies that are only arrays of numbers.

#include <cstdint>
#include <limits>
#include <memory>

#include "absl/types/span.h"
#include "client/lib/join.h"
#include "client/lib/typed_join.h"

namespace warpstring::client {
namespace {

class HashJoin final : public TypedJoin<v1::HashResponse> {
 public:
  using TypedJoin::TypedJoin;

 private:
  absl::StatusOr<int64_t> AddResult(const PieceReply& reply) override {
    Arrays<v1::HashResponse> arrays(reply);
    const auto values = arrays.Get("values", arrays.message().values());
    const auto digests = arrays.Get("digests", arrays.message().digests());
    const int64_t size = arrays.message().digest_size();
    const bool fits =
        size > 0 ? values.empty() && std::ssize(digests) % size == 0 : digests.empty();
    if (!arrays.ok() || !fits || (rows() > 0 && size != whole_.digest_size()))
      return ReplyMismatch();
    if (absl::Status status = Charge(arrays.bytes()); !status.ok()) return status;
    whole_.set_digest_size(arrays.message().digest_size());
    Append(values, *whole_.mutable_values());
    if (!digests.empty()) {
      Reserve(digests.size(), *whole_.mutable_digests());
      whole_.mutable_digests()->append(digests.data(), digests.size());
    }
    return size > 0 ? std::ssize(digests) / size : std::ssize(values);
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
      return ReplyMismatch();
    }
    if (absl::Status status = Charge(arrays.bytes()); !status.ok()) return status;
    Append(offsets.subspan(whole_.row_offsets().empty() ? 0 : 1), *whole_.mutable_row_offsets(),
           whole_.values_size());
    Append(positions, *whole_.mutable_positions());
    Append(values, *whole_.mutable_values());
    return std::ssize(offsets) - 1;
  }
};

class MinHashJoin final : public TypedJoin<v1::MinHashResponse> {
 public:
  using TypedJoin::TypedJoin;

 private:
  absl::StatusOr<int64_t> AddResult(const PieceReply& reply) override {
    Arrays<v1::MinHashResponse> arrays(reply);
    const auto signatures = arrays.Get("signatures", arrays.message().signatures());
    const auto bands = arrays.Get("bands", arrays.message().bands());
    const int32_t per_row = arrays.message().values_per_row();
    const int64_t values = std::ssize(signatures) + std::ssize(bands);
    if (!arrays.ok() || per_row <= 0 || values % per_row != 0 ||
        (rows() > 0 && per_row != whole_.values_per_row())) {
      return ReplyMismatch();
    }
    if (absl::Status status = Charge(arrays.bytes()); !status.ok()) return status;
    whole_.set_values_per_row(per_row);
    Append(signatures, *whole_.mutable_signatures());
    Append(bands, *whole_.mutable_bands());
    return values / per_row;
  }
};

class EditDistanceJoin final : public TypedJoin<v1::EditDistanceResponse> {
 public:
  using TypedJoin::TypedJoin;

 private:
  absl::StatusOr<int64_t> AddResult(const PieceReply& reply) override {
    const auto& field = static_cast<const v1::EditDistanceResponse&>(reply.message).distances();
    const absl::Span<const uint32_t> distances(field.data(), field.size());
    absl::Status status = Charge(static_cast<int64_t>(distances.size() * sizeof(uint32_t)));
    if (!status.ok()) return status;
    Append(distances, *whole_.mutable_distances());
    return std::ssize(distances);
  }
};

class NearestJoin final : public TypedJoin<v1::NearestResponse> {
 public:
  using TypedJoin::TypedJoin;

 private:
  absl::StatusOr<int64_t> AddResult(const PieceReply& reply) override {
    Arrays<v1::NearestResponse> arrays(reply);
    const auto hit_rows = arrays.Get("rows", arrays.message().rows());
    const auto candidates = arrays.Get("candidate_rows", arrays.message().candidate_rows());
    const auto distances = arrays.Get("distances", arrays.message().distances());
    if (!arrays.ok() || candidates.size() != hit_rows.size() ||
        distances.size() != hit_rows.size()) {
      return ReplyMismatch();
    }
    // The reply has no trace of the rows that no candidate is near.
    const int64_t piece_rows = reply.rows.CountRows();
    if (rows() + piece_rows > std::numeric_limits<uint32_t>::max()) {
      return ResultTooLarge("the rows of Nearest are numbered with 32 bits");
    }
    if (absl::Status status = Charge(arrays.bytes()); !status.ok()) return status;
    Append(hit_rows, *whole_.mutable_rows(), rows());
    Append(candidates, *whole_.mutable_candidate_rows());
    Append(distances, *whole_.mutable_distances());
    return piece_rows;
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

std::unique_ptr<Join> MakeJoin(v1::HashResponse& whole, int64_t max_bytes) {
  return std::make_unique<HashJoin>(whole, max_bytes);
}

std::unique_ptr<Join> MakeJoin(v1::HashWindowsResponse& whole, int64_t max_bytes) {
  return std::make_unique<HashWindowsJoin>(whole, max_bytes);
}

std::unique_ptr<Join> MakeJoin(v1::MultiplyResponse& whole, int64_t max_bytes) {
  return std::make_unique<MultiplyJoin>(whole, max_bytes);
}

std::unique_ptr<Join> MakeJoin(v1::MinHashResponse& whole, int64_t max_bytes) {
  return std::make_unique<MinHashJoin>(whole, max_bytes);
}

std::unique_ptr<Join> MakeJoin(v1::EditDistanceResponse& whole, int64_t max_bytes) {
  return std::make_unique<EditDistanceJoin>(whole, max_bytes);
}

std::unique_ptr<Join> MakeJoin(v1::NearestResponse& whole, int64_t max_bytes) {
  return std::make_unique<NearestJoin>(whole, max_bytes);
}

}  // namespace warpstring::client
