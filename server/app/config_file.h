#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace warpstring {

// One top-level key of a TOML file.
struct ConfigEntry {
  enum class Type : uint8_t { kString, kInteger, kBoolean, kStringArray, kIntegerArray, kOther };

  std::string key;
  int64_t line = 0;
  Type type = Type::kOther;
  std::vector<std::string> values;  // As a flag would give them. One, except in an array.
};

// The file's keys, in the order of their lines. An error names the file and the place in it.
absl::StatusOr<std::vector<ConfigEntry>> ReadConfigFile(const std::string& path);

}  // namespace warpstring
