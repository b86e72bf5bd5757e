#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace warpstring::cli {

// The escape sequences around one kind of text. Both are empty for no colour.
struct Color {
  void Append(std::string_view text, std::string& out) const {
    if (!start.empty()) out += start;
    out += text;
    if (!end.empty()) out += end;
  }

  std::string start;
  std::string end;
};

struct Colors {
  // grep's, as changed by `settings`, which has the form of GREP_COLORS.
  static Colors OfGrep(std::string_view settings);

  // For a value of --color, and output to `fd`. Reads TERM, NO_COLOR and GREP_COLORS.
  static absl::StatusOr<Colors> Choose(const std::string& when, int fd);

  Color match;
  Color file;
  Color line_number;
  Color byte_offset;
  Color separator;
};

}  // namespace warpstring::cli
