#include "client/cli/formats/json_lines.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "client/cli/formats/characters.h"
#include "client/cli/formats/json_scanner.h"
#include "client/cli/formats/json_string.h"
#include "client/lib/utf8.h"

namespace warpstring::cli {
namespace {

bool IsAllAscii(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

class JsonLinesFormat : public RecordFormat {
 public:
  explicit JsonLinesFormat(std::string_view path) : path_(path) {}

  size_t WholeRecords(std::string_view bytes) const override { return bytes.rfind('\n') + 1; }
  bool HasOneLineRecords() const override { return true; }

  Reading Read(std::string_view records, std::string& texts) const override {
    Reading reading = {.record = {.bytes = FirstLine(records)}};
    reading.is_blank = TrimBlanks(reading.record.bytes).empty();
    if (reading.is_blank) return reading;
    JsonField field = FindJsonField(reading.record.bytes, path_, nullptr);
    reading.fault = std::move(field.fault);
    const std::string_view value = field.value;
    if (value.empty() || value == "null") return reading;
    reading.record.field = value;
    reading.record.text = value;
    if (value.front() == '{' || value.front() == '[') {
      const std::string name = path_.exact.substr(1);
      reading.fault = QuoteName(name) + (value.front() == '{' ? " is an object" : " is an array") +
                      ", not text; give --column a path such as " +
                      QuoteName(name + (value.front() == '{' ? ".KEY" : ".0"));
    } else if (value.front() == '"') {
      const auto text = UnescapeJson(value.substr(1, value.size() - 2), texts);
      if (!text.has_value()) reading.fault = "the JSON string has a bad escape";
      reading.record.text = text.value_or("");
    }
    return reading;
  }

  Writing Write(const Record& record, std::string_view text, std::string& out) const override {
    if (text == record.text) {
      out += record.bytes;
      return {};
    }
    const bool ascii_only = IsAllAscii(record.field) && !IsAllAscii(record.text);
    out += record.Before();
    if (!AppendJsonString(text, ascii_only, out) && client::IsUtf8(record.field)) {
      return {.fault = "the result is not UTF-8, which JSON cannot hold; end with --step encode"};
    }
    out += record.After();
    return {};
  }

  std::string Kind() const override { return "jsonl"; }

 private:
  JsonPath path_;
};

}  // namespace

bool StartsJsonArray(std::string_view line) {
  line = TrimBlanks(line);
  return line == "[" || (line.starts_with('[') && TrimBlanks(line.substr(1)).starts_with('{'));
}

FoundLayout FindJsonLines(const FileStart& start, const InputOptions& options) {
  const std::string column = options.column.value_or("");
  const JsonPath path(column);
  std::optional<size_t> first;
  std::vector<std::string> keys;
  bool is_found = false;
  for (size_t at = 0; at < start.bytes.size() && !is_found;) {
    const std::string_view line = FirstLine(start.bytes.substr(at));
    if (!TrimBlanks(line).empty()) {
      const JsonField field = FindJsonField(line, path, first.has_value() ? nullptr : &keys);
      if (!first.has_value() && field.value.empty() && StartsJsonArray(line)) {
        return start.Error(at, "this is a JSON array; `jq -c '.[]'` makes JSON Lines of it");
      }
      first = first.value_or(at);
      if (column.empty()) return start.Error(at, "pick a key with --column: " + QuoteNames(keys));
      is_found = !field.value.empty() || !field.fault.empty();  // Reading reports the fault.
    }
    at += line.size();
  }
  if (!is_found && !start.is_complete) return std::optional<Layout>();
  if (!is_found && first.has_value()) {
    return start.Error(*first, "no record near the start has " + QuoteName(column) +
                                   "; this one has " + QuoteNames(keys));
  }
  return std::optional(Layout{std::make_unique<JsonLinesFormat>(column)});
}

}  // namespace warpstring::cli
