#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace warpstring::cli {

// What stands between a JSON string's quotes, as text, or nothing for a bad escape. If it has
// escapes, the text is appended to `texts`. Half of a surrogate pair becomes three bytes.
std::optional<std::string_view> UnescapeJson(std::string_view escaped, std::string& texts);

// Appends `text` in quotes. False if it has bytes that UnescapeJson could not give for valid JSON;
// those are appended as they are.
bool AppendJsonString(std::string_view text, bool ascii_only, std::string& out);

}  // namespace warpstring::cli
