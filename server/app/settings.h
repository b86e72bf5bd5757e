#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/app/options.h"

namespace warpstring {

// One thing that a flag, a variable or a key of the configuration file can set.
struct Setting {
  enum class Kind : uint8_t { kText, kPath, kNumber, kSize, kSwitch, kList, kNumberList };

  std::string name;  // The key, and the flag without its dashes.
  Kind kind = Kind::kText;
  std::string placeholder;
  std::string help;
  std::string default_text;
  // Takes one value, or for a list any number. A later call replaces an earlier one. An error gives
  // the cause, and leaves it to the caller to say where the value came from.
  std::function<absl::Status(const std::vector<std::string>&)> set;
};

// Every setting, in the order of --help. They write to `options`, which must outlive them, and
// whose present values are shown as the defaults.
std::vector<Setting> ListSettings(ServerOptions& options);

}  // namespace warpstring
