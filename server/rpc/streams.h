#pragma once

#include <map>

#include "server/rpc/open_streams.h"
#include "server/rpc/unary_reactor.h"

namespace warpstring {

// Serves one call of the Stream RPC. `methods` has every operation of StreamRequest, by its field's
// number. The basis's metrics count the messages that have none.
OpenStream* NewMessageStream(OpenStream::Basis& basis, const std::map<int, Method>& methods);

}  // namespace warpstring
