#include "server/rpc/message_checks.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/unknown_field_set.h"
#include "google/protobuf/wire_format_lite.h"
#include "kernels/core/error.h"
#include "server/rpc/utf8.h"

namespace warpstring {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Wire = google::protobuf::internal::WireFormatLite;

// An error from inside element `index` of `field`, as seen from the message that has the field.
absl::Status Within(const FieldDescriptor& field, int64_t index, const absl::Status& error) {
  ErrorContext context = ContextOf(error);
  context.field = absl::StrCat(field.name(), context.field.empty() ? "" : ".", context.field);
  if (field.is_repeated()) {
    const bool is_row = field.containing_type()->name() == "Rows";
    (is_row ? context.row : context.index) = index;
  }
  return MakeError(error.code(), std::string(error.message()), context);
}

absl::Status CheckElement(const Message& message, const FieldDescriptor& field, int index) {
  const auto& reflection = *message.GetReflection();
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    return CheckAllKnown(field.is_repeated() ? reflection.GetRepeatedMessage(message, &field, index)
                                             : reflection.GetMessage(message, &field));
  }
  const int value = field.is_repeated() ? reflection.GetRepeatedEnumValue(message, &field, index)
                                        : reflection.GetEnumValue(message, &field);
  if (field.enum_type()->FindValueByNumber(value) != nullptr) return absl::OkStatus();
  return InvalidArgument(
      absl::StrCat("this server does not know value ", value, " of ",
                   field.enum_type()->full_name(), "; leave it out or upgrade the server"),
      {.reason = "UNKNOWN_ENUM_VALUE"});
}

absl::Status CheckUtf8(std::string_view text, const FieldDescriptor& field) {
  const size_t valid = ValidUtf8Bytes(text);
  if (valid == text.size()) return absl::OkStatus();
  const char* advice = "";
  if (field.name() == "texts") advice = "; send such rows as blobs";
  if (field.name() == "literals") advice = "; send such patterns as binary_literals";
  if (field.name() == "regexes") advice = R"(; set binary, and write such bytes as \xNN)";
  if (field.name() == "text") advice = "; send such a replacement as data";
  return InvalidArgument(
      absl::StrCat(field.name(), " must be UTF-8, but byte ", valid, " is not", advice),
      {.reason = "INVALID_UTF8"});
}

// Reads as far as the framing holds. No request type contains itself, which bounds the recursion.
absl::Status CheckStrings(std::string_view bytes, const Descriptor& type) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  std::vector<int64_t> seen(type.field_count());
  while (const uint32_t tag = input.ReadTag()) {
    const FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (field == nullptr || Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&input, tag)) break;
      continue;
    }
    int size = 0;
    if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) break;
    const std::string_view value = bytes.substr(input.CurrentPosition() - size, size);
    absl::Status status;
    if (field->message_type() != nullptr) status = CheckStrings(value, *field->message_type());
    if (field->type() == FieldDescriptor::TYPE_STRING) status = CheckUtf8(value, *field);
    const int64_t index = seen[field->index()]++;
    if (!status.ok()) return Within(*field, index, status);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckAllKnown(const Message& request) {
  const auto& reflection = *request.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(request); !unknown.empty()) {
    return UnknownField(unknown.field(0).number(), *request.GetDescriptor());
  }
  const Descriptor& type = *request.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    const FieldDescriptor::CppType kind = field.cpp_type();
    if (kind != FieldDescriptor::CPPTYPE_MESSAGE && kind != FieldDescriptor::CPPTYPE_ENUM) continue;
    const int count = field.is_repeated() ? reflection.FieldSize(request, &field)
                                          : static_cast<int>(reflection.HasField(request, &field));
    for (int index = 0; index < count; ++index) {
      if (const absl::Status status = CheckElement(request, field, index); !status.ok()) {
        return Within(field, index, status);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status UnknownField(int number, const Descriptor& type) {
  return InvalidArgument(absl::StrCat("this server does not know field ", number, " of ",
                                      type.full_name(), "; leave it out or upgrade the server"),
                         {.reason = "UNKNOWN_FIELD"});
}

absl::Status ExplainUnparsable(std::string_view bytes, const Descriptor& type) {
  WS_RETURN_IF_ERROR(CheckStrings(bytes, type));
  return InvalidArgument(absl::StrCat("the request is not a valid ", type.full_name()),
                         {.reason = "MALFORMED_REQUEST"});
}

}  // namespace warpstring
