#pragma once

namespace warpstring {

// Sends what gRPC, protobuf and Abseil log through log.h, for the rest of the process's life. It
// leaves out their debugging lines and turns gRPC's traces off, as those hold tokens and rows.
// Clients can cause such lines, so at most 100 pass in a minute. Call it before gRPC or any thread
// starts.
void CaptureLibraryLogs();

}  // namespace warpstring
