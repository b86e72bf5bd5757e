#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/cli/bench/workload.h"
#include "google/protobuf/io/zero_copy_stream.h"
#include "warpstring/v1/stream.pb.h"

namespace warpstring::cli::bench {

// A summary of results that does not depend on how the rows were divided among requests.
// docs/bench.md defines it for each operation.
struct Digest {
  void Merge(const Digest& other) {
    count += other.count;
    sum += other.sum;
  }
  std::string ToString(const Operation& operation) const;

  uint64_t count = 0;
  uint64_t sum = 0;
};

// The latest reply to one of a workload's requests. It keeps its memory for the next.
class Reply {
 public:
  Reply(const Workload& workload, bool streamed) : workload_(workload), streamed_(streamed) {}

  // The other methods may be called only after this has succeeded. The error of a stream's message
  // comes back with its ErrorDetail, as that of a unary call does.
  absl::Status Parse(google::protobuf::io::ZeroCopyInputStream& bytes);

  const v1::Execution& execution() const { return *execution_; }

  // Covers the totals, and each array's size and both ends, so it takes no time at any size.
  uint64_t Fingerprint() const;

  // Reads the arrays in full. `first_row` is where the request starts in its file.
  Digest Summarize(int64_t first_row) const;

 private:
  template <typename Response>
  absl::Status FindArrays(const Response& response);

  const Workload& workload_;
  const bool streamed_;
  v1::StreamResponse message_;
  const v1::Execution* execution_ = nullptr;
  std::array<std::string_view, 8> arrays_;  // In the message or in the region.
};

}  // namespace warpstring::cli::bench
