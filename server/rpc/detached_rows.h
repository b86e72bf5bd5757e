#pragma once

#include <string_view>

#include "google/protobuf/io/zero_copy_stream.h"
#include "google/protobuf/message.h"
#include "server/rpc/row_buffers.h"

namespace warpstring {

// A request's input.packed.data, kept outside the parsed message.
struct DetachedRows {
  RowBuffers::Buffer buffer;  // Null if the message holds its own.
  std::string_view data;
};

// Parses the next `size` bytes into an empty request, but for input.packed.data, which goes to one
// of `buffers`. For any other kind of request, a malformed one too, and when there is no room, it
// returns no buffer and leaves the request empty.
DetachedRows ParseWithoutRows(google::protobuf::io::ZeroCopyInputStream& bytes, int size,
                              RowBuffers& buffers, google::protobuf::Message& request);

}  // namespace warpstring
