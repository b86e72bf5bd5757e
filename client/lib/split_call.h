#pragma once

#include <stop_token>

#include "absl/status/status.h"
#include "client/lib/join.h"
#include "client/lib/piece_sender.h"
#include "client/lib/piece_size.h"
#include "client/lib/row_slice.h"

namespace warpstring::client {

// Sends `rows` in pieces, up to `calls_in_flight` at a time, and adds their replies to `join` in
// order. The error is that of the earliest piece that failed, with its row counted within `rows`.
// `stop` must end the sender's calls, and is requested once the others are of no more use.
absl::Status SendInPieces(const RowSlice& rows, const PieceSender& sender, int calls_in_flight,
                          PieceSize& size, Join& join, std::stop_source& stop);

}  // namespace warpstring::client
