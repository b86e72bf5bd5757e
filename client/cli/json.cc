#include "client/cli/json.h"

#include <array>
#include <charconv>

#include "absl/strings/escaping.h"
#include "client/cli/formats/json_string.h"
#include "client/cli/numbers.h"

namespace warpstring::cli {

JsonLine& JsonLine::Bytes(std::string_view key, std::string_view bytes) {
  if (!IsUtf8(bytes)) {
    return Put(std::string(key) + "_base64",
               '"' + absl::Base64Escape({bytes.data(), bytes.size()}) + '"');
  }
  Put(key, "");
  AppendJsonString(bytes, /*ascii_only=*/false, out_);
  return *this;
}

JsonLine& JsonLine::Row(const Line& line) {
  Bytes("text", line.Text());
  return line.record == nullptr ? *this : Bytes("record", Line{.bytes = line.bytes}.Text());
}

JsonLine& JsonLine::Number(std::string_view key, int64_t value) {
  Put(key, "");
  AppendDecimal(value, out_);
  return *this;
}

JsonLine& JsonLine::Unsigned(std::string_view key, uint64_t value) {
  std::array<char, 20> text{};
  return Put(key, {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr});
}

JsonLine& JsonLine::Real(std::string_view key, double value) {
  std::array<char, 32> text{};
  return Put(key, {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr});
}

JsonLine& JsonLine::Hex(std::string_view key, uint64_t value, int digits) {
  Put(key, "\"");
  AppendHex(value, digits, out_);
  return Close("\"");
}

JsonLine& JsonLine::Bool(std::string_view key, bool value) {
  return Put(key, value ? "true" : "false");
}

JsonLine& JsonLine::Put(std::string_view key, std::string_view text) {
  if (out_.back() != '{' && out_.back() != '[') out_ += ',';
  if (!key.empty()) {
    AppendJsonString(key, /*ascii_only=*/false, out_);
    out_ += ':';
  }
  out_ += text;
  return *this;
}

JsonLine& JsonLine::Close(std::string_view text) {
  out_ += text;
  return *this;
}

}  // namespace warpstring::cli
