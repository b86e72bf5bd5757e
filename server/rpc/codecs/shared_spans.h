#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/rpc/codecs/codec.h"
#include "server/shm/region.h"
#include "warpstring/v1/rows.pb.h"

namespace warpstring {

// The shared memory that one request names. It keeps those regions mapped.
class SharedSpans {
 public:
  // Fills in the plan's input and output. `output` may be null, and must outlive this object.
  absl::Status Decode(const v1::Rows& input, const v1::SharedSpan* output,
                      const DecodeContext& context, Plan& plan);

  bool has_output() const { return output_ != nullptr; }

  // Names a part of the output for the client.
  void Describe(absl::Span<const char> part, v1::SharedSpan& span) const;

 private:
  struct View {
    absl::Span<char> bytes;
    bool pinned = false;
  };

  absl::StatusOr<View> Resolve(const v1::SharedSpan& span, const char* field,
                               const DecodeContext& context);
  absl::StatusOr<View> ResolveInput(const v1::SharedSpan& span, const char* field,
                                    const DecodeContext& context);
  absl::Status DecodeInput(const v1::Rows& input, const DecodeContext& context, Plan& plan);

  absl::InlinedVector<RegionPtr, 3> regions_;
  const v1::SharedSpan* output_ = nullptr;
  const char* output_start_ = nullptr;
};

}  // namespace warpstring
