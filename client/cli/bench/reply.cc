#include "client/cli/bench/reply.h"

#include <algorithm>
#include <cstring>

#include "absl/hash/hash.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "warpstring/error_detail.h"

namespace warpstring::cli::bench {
namespace {

using Arrays = std::array<std::string_view, 8>;

struct Field {
  const char* name;  // Its key in shared_arrays.
  std::string_view bytes;
};

template <typename T>
std::string_view BytesOf(const google::protobuf::RepeatedField<T>& field) {
  return {reinterpret_cast<const char*>(field.data()), field.size() * sizeof(T)};
}

std::array<Field, 8> FieldsOf(const v1::SearchResponse& response) {
  return {{{"rows", BytesOf(response.rows())},
           {"pattern_ids", BytesOf(response.pattern_ids())},
           {"starts", BytesOf(response.starts())},
           {"ends", BytesOf(response.ends())},
           {"counts", BytesOf(response.counts())},
           {"group_offsets", BytesOf(response.group_offsets())},
           {"group_starts", BytesOf(response.group_starts())},
           {"group_ends", BytesOf(response.group_ends())}}};
}

std::array<Field, 2> FieldsOf(const v1::TransformResponse& response) {
  const v1::Packed& packed = response.output().packed();
  return {{{"data", packed.data()}, {"offsets", packed.offsets()}}};
}

std::array<Field, 2> FieldsOf(const v1::HashResponse& response) {
  return {{{"values", BytesOf(response.values())}, {"digests", response.digests()}}};
}

std::array<Field, 2> FieldsOf(const v1::MinHashResponse& response) {
  return {{{"signatures", BytesOf(response.signatures())}, {"bands", BytesOf(response.bands())}}};
}

std::array<Field, 3> FieldsOf(const v1::NearestResponse& response) {
  return {{{"rows", BytesOf(response.rows())},
           {"candidate_rows", BytesOf(response.candidate_rows())},
           {"distances", BytesOf(response.distances())}}};
}

std::array<Field, 3> FieldsOf(const v1::HashWindowsResponse& response) {
  return {{{"values", BytesOf(response.values())},
           {"positions", BytesOf(response.positions())},
           {"row_offsets", BytesOf(response.row_offsets())}}};
}

// Zero past the array's end.
template <typename T>
uint64_t At(std::string_view array, size_t index) {
  T value = 0;
  if (index < array.size() / sizeof(T)) std::memcpy(&value, &array[index * sizeof(T)], sizeof(T));
  return value;
}

// A group that took no part is at -1, and so adds nothing.
Digest SummarizeGroups(std::string_view offsets, std::string_view starts, std::string_view ends) {
  Digest digest = {.count = starts.size() / sizeof(int32_t)};
  for (size_t match = 0; match + 1 < offsets.size() / sizeof(uint32_t); ++match) {
    const uint64_t first = At<uint32_t>(offsets, match);
    for (uint64_t i = first; i < std::min(At<uint32_t>(offsets, match + 1), digest.count); ++i) {
      digest.sum += (i - first + 1) * (At<int32_t>(starts, i) + 1) * (At<int32_t>(ends, i) + 1);
    }
  }
  return digest;
}

// An array that the report lacks gives a factor of 1.
Digest SummarizeSearch(const Arrays& arrays, uint64_t first_row) {
  const auto [rows, patterns, starts, ends, counts, group_offsets, group_starts, group_ends] =
      arrays;
  if (!group_offsets.empty()) return SummarizeGroups(group_offsets, group_starts, group_ends);
  Digest digest;
  for (size_t i = 0; i < std::max(rows.size(), patterns.size()) / sizeof(uint32_t); ++i) {
    uint64_t place = 0;
    if (!starts.empty()) {
      place = At<uint32_t>(starts, i);
    } else if (!rows.empty()) {
      place = first_row + At<uint32_t>(rows, i);
    }
    const uint64_t count = counts.empty() ? 1 : At<uint64_t>(counts, i);
    digest.count += count;
    digest.sum += (At<uint32_t>(patterns, i) + 1) * (place + 1) * count;
  }
  return digest;
}

Digest SummarizeRows(std::string_view data, std::string_view offsets) {
  Digest digest;
  for (size_t row = 0; row + 1 < offsets.size() / sizeof(uint32_t); ++row) {
    const uint64_t begin = At<uint32_t>(offsets, row);
    const uint64_t end = std::min<uint64_t>(At<uint32_t>(offsets, row + 1), data.size());
    for (uint64_t i = begin; i < end; ++i) {
      digest.sum += (uint64_t{static_cast<uint8_t>(data[i])} + 1) * (i - begin + 1);
      ++digest.count;
    }
  }
  return digest;
}

Digest SummarizeHashes(std::string_view values, std::string_view positions) {
  Digest digest = {.count = values.size() / sizeof(uint64_t)};
  for (size_t i = 0; i < digest.count; ++i) {
    digest.sum += At<uint64_t>(values, i) * (At<uint32_t>(positions, i) + 1);
  }
  return digest;
}

// For rows of `per_row` values of type T.
template <typename T>
Digest SummarizeTable(std::string_view values, int64_t per_row) {
  Digest digest;
  for (size_t row = 0; per_row > 0 && row < values.size() / sizeof(T) / per_row; ++row) {
    for (int64_t i = 0; i < per_row; ++i) digest.sum += At<T>(values, digest.count++) * (i + 1);
  }
  return digest;
}

Digest SummarizeDigests(std::string_view digests, int32_t digest_bytes) {
  Digest digest = SummarizeHashes(digests, {});
  digest.count = digests.size() / digest_bytes;
  return digest;
}

Digest SummarizeNearest(const Arrays& arrays, uint64_t first_row) {
  Digest digest = {.count = arrays[0].size() / sizeof(uint32_t)};
  for (size_t i = 0; i < digest.count; ++i) {
    digest.sum += (first_row + At<uint32_t>(arrays[0], i) + 1) * (At<uint32_t>(arrays[1], i) + 1) *
                  (At<uint32_t>(arrays[2], i) + 1);
  }
  return digest;
}

const char* WhatIsCounted(const Operation& operation) {
  if (operation.has_nearest()) return "matches";
  if (operation.has_transform()) return "bytes";
  if (!operation.has_search()) return "hashes";
  if (operation.search().groups()) return "groups";
  if (operation.search().report() == v1::REPORT_ROWS) return "rows";
  return operation.search().report() == v1::REPORT_ROW_PATTERNS ? "pairs" : "matches";
}

absl::Status Malformed() { return absl::InternalError("the server's reply is malformed"); }

absl::Status ToStatus(const v1::ErrorDetail& detail) {
  if (detail.code() == 0) return Malformed();
  absl::Status status(static_cast<absl::StatusCode>(detail.code()), detail.message());
  status.SetPayload(client::kErrorDetailUrl, absl::Cord(detail.SerializeAsString()));
  return status;
}

}  // namespace

std::string Digest::ToString(const Operation& operation) const {
  return absl::StrCat(count, " ", WhatIsCounted(operation), ", sum ", sum);
}

template <typename Response>
absl::Status Reply::FindArrays(const Response& response) {
  execution_ = &response.execution();
  const client::SharedRegion* region = workload_.region();
  size_t next = 0;
  for (Field field : FieldsOf(response)) {
    if (region != nullptr) {
      const auto shared = region->Array<char>(response, field.name);
      if (!shared.ok()) return Malformed();
      field.bytes = {shared->data(), shared->size()};
    }
    arrays_[next++] = field.bytes;
  }
  return absl::OkStatus();
}

absl::Status Reply::Parse(google::protobuf::io::ZeroCopyInputStream& bytes) {
  const Operation& operation = workload_.operation();
  if (streamed_) {
    if (!message_.ParseFromZeroCopyStream(&bytes)) return Malformed();
    if (message_.has_error()) return ToStatus(message_.error());
    // A result has the field number of its operation.
    if (static_cast<int>(message_.result_case()) != static_cast<int>(operation.operation_case())) {
      return Malformed();
    }
  }
  return Visit(operation, message_, [&](auto& response) {
    if (!streamed_ && !response.ParseFromZeroCopyStream(&bytes)) return Malformed();
    return FindArrays(response);
  });
}

uint64_t Reply::Fingerprint() const {
  constexpr size_t kEndBytes = 8;
  uint64_t hash = absl::HashOf(message_.search().total(), message_.search().row_count());
  for (const std::string_view array : arrays_) {
    const size_t end_bytes = std::min(kEndBytes, array.size());
    hash = absl::HashOf(hash, array.size(), array.substr(0, end_bytes),
                        array.substr(array.size() - end_bytes));
  }
  return hash;
}

Digest Reply::Summarize(int64_t first_row) const {
  if (message_.has_search()) return SummarizeSearch(arrays_, first_row);
  if (message_.has_transform()) return SummarizeRows(arrays_[0], arrays_[1]);
  if (message_.has_nearest()) return SummarizeNearest(arrays_, first_row);
  if (message_.has_min_hash()) {
    const int32_t per_row = message_.min_hash().values_per_row();
    return arrays_[1].empty() ? SummarizeTable<uint32_t>(arrays_[0], per_row)
                              : SummarizeTable<uint64_t>(arrays_[1], per_row);
  }
  if (message_.hash().digest_size() > 0) {
    return SummarizeDigests(arrays_[1], message_.hash().digest_size());
  }
  return SummarizeHashes(arrays_[0], arrays_[1]);
}

}  // namespace warpstring::cli::bench
