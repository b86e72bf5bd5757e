#include "server/rpc/detached_rows.h"

#include <string>
#include <tuple>

#include "absl/types/span.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/wire_format_lite.h"
#include "warpstring/v1/rows.pb.h"

namespace warpstring {
namespace {

using google::protobuf::Message;
using Reader = google::protobuf::io::CodedInputStream;
using Wire = google::protobuf::internal::WireFormatLite;

// Reads up to the limit. It calls take(length) for each length-delimited field of that number, and
// merges the other fields into `others`, or fails at one if that is null.
template <typename Take>
bool ReadFields(Reader& in, int number, Message* others, const Take& take) {
  std::string rest;
  {
    google::protobuf::io::StringOutputStream sink(&rest);
    google::protobuf::io::CodedOutputStream out(&sink);
    while (in.BytesUntilLimit() > 0) {
      const uint32_t tag = in.ReadTag();
      if (tag != Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED)) {
        if (others == nullptr || !Wire::SkipField(&in, tag, &out)) return false;
        continue;
      }
      int length = 0;
      if (!in.ReadVarintSizeAsInt(&length) || length > in.BytesUntilLimit()) return false;
      const Reader::Limit outer = in.PushLimit(length);
      if (!take(length)) return false;
      in.PopLimit(outer);
    }
  }
  return others == nullptr || others->MergeFromString(rest);
}

}  // namespace

DetachedRows ParseWithoutRows(google::protobuf::io::ZeroCopyInputStream& bytes, int size,
                              RowBuffers& buffers, Message& request) {
  const auto* input = request.GetDescriptor()->FindFieldByName("input");
  if (input == nullptr || input->message_type() != v1::Rows::descriptor()) return {};
  // Other fields are copied twice here, which would cost more than it saves.
  if (request.GetDescriptor()->FindFieldByName("candidates") != nullptr) return {};
  Reader in(&bytes);
  std::ignore = in.PushLimit(size);
  DetachedRows rows;
  v1::Packed* packed = nullptr;
  const auto take_data = [&](int length) {
    if (length < RowBuffers::kMinBytes || rows.buffer != nullptr) return false;
    rows.buffer = buffers.Take(length);
    if (rows.buffer == nullptr) return false;
    rows.data = {rows.buffer.get(), static_cast<size_t>(length)};
    return in.ReadRaw(rows.buffer.get(), length);
  };
  const auto take_packed = [&](int /*length*/) {
    Message* parent = request.GetReflection()->MutableMessage(&request, input);
    packed = static_cast<v1::Rows*>(parent)->mutable_packed();
    return ReadFields(in, v1::Packed::kDataFieldNumber, packed, take_data);
  };
  const auto take_input = [&](int /*length*/) {
    return ReadFields(in, v1::Rows::kPackedFieldNumber, nullptr, take_packed);
  };
  // Which of `data` and `shared_data` counts depends on their order, which is lost here.
  if (ReadFields(in, input->number(), &request, take_input) && rows.buffer != nullptr &&
      !packed->has_shared_data()) {
    return rows;
  }
  request.Clear();
  return {};
}

}  // namespace warpstring
