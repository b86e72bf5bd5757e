#pragma once

#include "kernels/device/primitives.h"

namespace warpstring {

// Copies `from` to `to` in the order of the keys, which are below 2^key_bits. Equal keys keep their
// order.
void StableSortAsync(const Tally& from, const Tally& to, int key_bits, Workspace& workspace);

}  // namespace warpstring
