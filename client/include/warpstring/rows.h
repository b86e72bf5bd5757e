#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "warpstring/v1/rows.pb.h"

namespace warpstring::client {

// Packs rows of any bytes into one buffer with offsets, the fastest form for many rows.
class RowsBuilder {
 public:
  RowsBuilder& Add(std::string_view row);

  // Leaves the builder empty. RESOURCE_EXHAUSTED if the rows are past the 2 GiB that offsets reach.
  absl::StatusOr<v1::Rows> Build();

 private:
  std::string data_;
  std::string ends_;
  bool overflowed_ = false;
};

// Text that the server divides into rows at each LF or CRLF.
v1::Rows PackLines(std::string text);

// Each row of any form, as a view into `rows`. INVALID_ARGUMENT if they are malformed.
absl::StatusOr<std::vector<std::string_view>> ViewRows(const v1::Rows& rows);
absl::StatusOr<std::vector<std::string_view>> ViewRows(const v1::Rows&& rows) = delete;

}  // namespace warpstring::client
