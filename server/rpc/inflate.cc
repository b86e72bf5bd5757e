#include "server/rpc/inflate.h"

#include <grpc/byte_buffer.h>
#include <zlib.h>

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/rpc/call.h"

namespace warpstring {
namespace {

constexpr int kGzipOrDeflate = MAX_WBITS + 32;
constexpr int64_t kFirstChunkBytes = 4 << 10;
constexpr int64_t kMostChunkBytes = 1 << 20;

struct Chunk {
  Chunk(const std::shared_ptr<Connection>& connection, int64_t size)
      : charge(connection, size), bytes(std::make_unique_for_overwrite<Bytef[]>(size)) {}

  Connection::Charge charge;
  std::unique_ptr<Bytef[]> bytes;
};

grpc::Slice ToSlice(std::unique_ptr<Chunk> chunk, size_t size) {
  Bytef* const bytes = chunk->bytes.get();
  return {bytes, size, [](void* owner) { delete static_cast<Chunk*>(owner); }, chunk.release()};
}

absl::Status Damaged(const char* cause) {
  return MakeError(absl::StatusCode::kInvalidArgument,
                   absl::StrCat("the compressed message is damaged: ", cause),
                   {.reason = "BAD_COMPRESSION"});
}

absl::Status TooLarge() {
  return MakeError(absl::StatusCode::kResourceExhausted,
                   "the message is too large once it is decompressed (--max-request-bytes)",
                   {.reason = "REQUEST_TOO_LARGE"});
}

}  // namespace

// Only the C structure tells, and a ByteBuffer is by contract nothing but a pointer to that.
bool IsCompressed(const grpc::ByteBuffer& message) {
  static_assert(sizeof(message) == sizeof(void*));
  const auto* core = *reinterpret_cast<const grpc_byte_buffer* const*>(&message);
  return core != nullptr && core->data.raw.compression != GRPC_COMPRESS_NONE;
}

absl::Status Inflate(grpc::ByteBuffer& message, int64_t max_bytes,
                     const std::shared_ptr<Connection>& connection) {
  const size_t input_bytes = message.Length();
  std::vector<grpc::Slice> input;
  const bool dumped = message.Dump(&input).ok();
  message.Clear();
  z_stream stream{};
  if (!dumped || inflateInit2(&stream, kGzipOrDeflate) != Z_OK) return ReceiveFull();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);

  std::vector<grpc::Slice> output;
  auto next = input.begin();
  int result = Z_OK;
  while (result == Z_OK) {
    if (connection != nullptr && !connection->MayRead()) return ReceiveFull();
    const int64_t size =
        std::clamp(static_cast<int64_t>(stream.total_out), kFirstChunkBytes, kMostChunkBytes);
    auto chunk = std::make_unique<Chunk>(connection, size);
    stream.next_out = chunk->bytes.get();
    stream.avail_out = size;
    while (result == Z_OK && stream.avail_out > 0) {
      for (; stream.avail_in == 0 && next != input.end(); ++next) {
        if (next != input.begin()) *(next - 1) = {};  // Or it would count beside its content.
        stream.next_in = const_cast<Bytef*>(next->begin());
        stream.avail_in = next->size();
      }
      result = inflate(&stream, Z_NO_FLUSH);
    }
    if (static_cast<int64_t>(stream.total_out) > max_bytes) return TooLarge();
    if (stream.avail_out < size)
      output.push_back(ToSlice(std::move(chunk), size - stream.avail_out));
  }
  if (result != Z_STREAM_END)
    return Damaged(stream.msg != nullptr ? stream.msg : "it is cut short");
  if (stream.total_in < input_bytes) return Damaged("bytes follow its end");
  grpc::ByteBuffer(output.data(), output.size()).Swap(&message);
  return absl::OkStatus();
}

}  // namespace warpstring
