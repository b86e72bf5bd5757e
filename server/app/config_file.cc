#include "server/app/config_file.h"

#include <toml++/toml.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/files/read_file.h"

namespace warpstring {
namespace {

constexpr int64_t kMaxConfigBytes = int64_t{1} << 20;

ConfigEntry ToEntry(const toml::key& key, const toml::node& node) {
  using Type = ConfigEntry::Type;
  ConfigEntry entry{.key = std::string(key.str()), .line = key.source().begin.line};
  if (const auto* text = node.as_string()) {
    entry.type = Type::kString;
    entry.values = {text->get()};
  } else if (const auto* number = node.as_integer()) {
    entry.type = Type::kInteger;
    entry.values = {absl::StrCat(number->get())};
  } else if (const auto* boolean = node.as_boolean()) {
    entry.type = Type::kBoolean;
    entry.values = {boolean->get() ? "true" : "false"};
  } else if (const auto* array = node.as_array();
             array != nullptr &&
             (array->empty() || array->is_homogeneous(toml::node_type::string))) {
    entry.type = Type::kStringArray;
    for (const toml::node& item : *array) entry.values.push_back(item.as_string()->get());
  } else if (array != nullptr && array->is_homogeneous(toml::node_type::integer)) {
    entry.type = Type::kIntegerArray;
    for (const toml::node& item : *array) {
      entry.values.push_back(absl::StrCat(item.as_integer()->get()));
    }
  }
  return entry;
}

}  // namespace

absl::StatusOr<std::vector<ConfigEntry>> ReadConfigFile(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path, kMaxConfigBytes);
  if (!text.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("--config: ", text.status().message()));
  }
  std::vector<ConfigEntry> entries;
  try {
    const toml::table table = toml::parse(*text);
    for (const auto& [key, node] : table) entries.push_back(ToEntry(key, node));
  } catch (const toml::parse_error& error) {
    const toml::source_position& place = error.source().begin;
    return absl::InvalidArgumentError(
        absl::StrCat(path, ":", place.line, ":", place.column, ": not TOML: ", error.what()));
  }
  std::ranges::sort(entries, {}, &ConfigEntry::line);
  return entries;
}

}  // namespace warpstring
