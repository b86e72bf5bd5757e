#pragma once

// Sorting and composing on the device, over the decomposed stretches of a whole batch in one array.
// A thread takes a part. Each row's first part is no mark and does not join back, so these need no
// notion of rows.

#include <cstdint>

#include "kernels/core/workspace.h"
#include "kernels/unicode/normal_table.h"

namespace warpstring {

struct SortedParts {
  NormalPart* parts = nullptr;
  int32_t count = 0;
  // Both null unless some run of marks is long. For each part, how many before it are in such runs,
  // and for each of those a rising key that it shares with the marks of its run and class.
  const int32_t* long_ranks = nullptr;
  const uint64_t* long_keys = nullptr;
};

// Sorts each run of marks by combining class, into a new array. Waits.
SortedParts SortMarks(const NormalPart* parts, int32_t count, Workspace& workspace);

// In the place of a composite, where a thread gave up on a chain of vowel signs. Three scripts have
// signs that compose with themselves, so hundreds in a row must be paired off from the first.
inline constexpr uint32_t kUnfinishedChain = NormalPart::kNothing - 1;

// For each part, what takes its place: a composite, NormalPart::kNothing, or 0 if it stays.
const uint32_t* ComposeAsync(const SortedParts& sorted, CompositionTable table,
                             Workspace& workspace);

}  // namespace warpstring
