#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/core/device_stream.h"
#include "kernels/search/automaton.h"
#include "kernels/search/search.h"
#include "kernels/search/trie.h"

namespace warpstring {

// The most words that the trie's branches can take.
int64_t MaxBranchWords(const Trie& trie);

// Whether a shorter literal of this length stays in the chain of the pattern with this id.
using ChainFilter = absl::FunctionRef<bool(uint32_t id, uint32_t length)>;

// Turns a trie into `automaton`, a view of `table` in which ids and lengths are filled in and the
// rest is zero. Branches are appended, and the table must have the capacity for them.
void LinkStates(const Trie& trie, MatchKind kind, ChainFilter stays, const Automaton& automaton,
                DeviceTable& table);

}  // namespace warpstring
