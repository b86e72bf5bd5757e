#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "kernels/core/operation.h"
#include "kernels/search/host_scan.h"

namespace warpstring {

// Gives a piece's next hits, in order, or nothing once they are all given.
using HitSource = absl::FunctionRef<std::optional<absl::Span<const HostHit>>()>;

// Fills the piece's columns, which are present and empty, on the CPU.
void ReportHits(const LiteralSet& set, Report report, HitSource next_hits, Piece& piece);

}  // namespace warpstring
