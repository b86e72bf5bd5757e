#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/chunk.h"
#include "client/cli/stray_bytes.h"
#include "warpstring/v1/rows.pb.h"

namespace warpstring::cli {

// Some of a chunk's rows, for a call of their own.
struct RowGroup {
  // The call's error, with its row counted within the chunk.
  absl::Status InChunk(const absl::Status& error) const;

  bool as_bytes = false;
  std::vector<uint32_t> rows;  // Rising, and never empty.
  v1::Rows input;
};

// Which of a chunk's rows are matched as text, and which as bytes.
struct Routing {
  // For a command that goes on in spite of the doubt. Empty if there is none.
  std::string Warning(const Chunk& chunk) const;

  std::vector<RowGroup> groups;  // Empty if the whole chunk goes as text.
  // The first row in which a match may be missed, and why. `doubt` is empty if there is none.
  int64_t doubtful_row = 0;
  std::string_view doubt;
};

// `changed` is empty, or holds each row as the patterns will see it. The groups hold the chunk's
// own rows in either case.
absl::StatusOr<Routing> Route(const Chunk& chunk, std::span<const std::string_view> changed,
                              const StrayBytes& stray_bytes);

}  // namespace warpstring::cli
