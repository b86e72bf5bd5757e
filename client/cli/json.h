#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "client/cli/chunk.h"
#include "client/lib/utf8.h"

namespace warpstring::cli {

using client::IsUtf8;

// Appends one line of JSON Lines, an object, to a string. A `key` is empty for an array's items.
class JsonLine {
 public:
  explicit JsonLine(std::string& out) : out_(out) { out_ += '{'; }

  // JSON cannot hold bytes that are not UTF-8, so those go in base64 under `key` + "_base64".
  JsonLine& Bytes(std::string_view key, std::string_view bytes);
  // The row as `text`, and the whole of its `record` if it has one.
  JsonLine& Row(const Line& line);
  // For counts and positions: many readers round numbers beyond 2^53.
  JsonLine& Number(std::string_view key, int64_t value);
  // For formats of others that want all 64 bits as a number.
  JsonLine& Unsigned(std::string_view key, uint64_t value);
  // A finite number, in the fewest digits that keep its value.
  JsonLine& Real(std::string_view key, double value);
  // A string of hexadecimal digits, which keeps all 64 bits in any reader.
  JsonLine& Hex(std::string_view key, uint64_t value, int digits);
  JsonLine& Bool(std::string_view key, bool value);
  JsonLine& Null(std::string_view key) { return Put(key, "null"); }

  JsonLine& BeginArray(std::string_view key) { return Put(key, "["); }
  JsonLine& EndArray() { return Close("]"); }
  JsonLine& BeginObject(std::string_view key) { return Put(key, "{"); }
  JsonLine& EndObject() { return Close("}"); }

  // Ends the object and the line.
  void End() { Close("}\n"); }

 private:
  JsonLine& Put(std::string_view key, std::string_view text);
  JsonLine& Close(std::string_view text);

  std::string& out_;
};

}  // namespace warpstring::cli
