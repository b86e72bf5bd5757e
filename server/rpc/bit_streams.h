#pragma once

#include "server/rpc/open_streams.h"

namespace warpstring {

// Serves one call of the EditBits RPC.
OpenStream* NewBitStream(OpenStream::Basis& basis);

}  // namespace warpstring
