#pragma once

#include <grpcpp/support/byte_buffer.h>

#include "server/bits/bit_session.h"
#include "server/rpc/service_context.h"

namespace warpstring {

// Admits and parses an EditBitsRequest, and frees its bytes.
BitSession::Message DecodeBitMessage(grpc::ByteBuffer& bytes, const ServiceContext& service,
                                     Account* client = nullptr);

// The EditBitsResponse for what that message's script gave.
grpc::ByteBuffer EncodeBitResult(const BitScript& script, const BitSession::Result& result);

}  // namespace warpstring
