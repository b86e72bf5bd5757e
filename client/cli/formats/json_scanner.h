#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpstring::cli {

// A key, or keys and indexes joined by dots. Keys may hold dots too.
struct JsonPath {
  explicit JsonPath(std::string_view path);

  std::string exact;
  std::string folded;
};

struct JsonField {
  std::string_view value;  // As it is spelled. Null if the path leads nowhere.
  std::string fault;       // For a line that is not JSON, or in which the path is ambiguous.
};

// Checks a line's syntax, apart from escapes in values, and finds the path in it. `keys` may be
// null, and gets those of the outermost object. Libraries do not tell where a value is spelled.
JsonField FindJsonField(std::string_view line, const JsonPath& path,
                        std::vector<std::string>* keys);

}  // namespace warpstring::cli
