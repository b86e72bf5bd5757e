#include "client/cli/colors.h"

#include <unistd.h>

#include <map>
#include <utility>

#include "absl/strings/str_split.h"
#include "client/cli/variable.h"

namespace warpstring::cli {
namespace {

bool WantsColor(int fd) {
  const std::string terminal = Variable("TERM");
  return isatty(fd) != 0 && !terminal.empty() && terminal != "dumb" && Variable("NO_COLOR").empty();
}

}  // namespace

Colors Colors::OfGrep(std::string_view settings) {
  std::map<std::string, std::string> codes = {
      {"ms", "01;31"}, {"fn", "35"}, {"ln", "32"}, {"bn", "32"}, {"se", "36"}};
  for (const absl::string_view setting :
       absl::StrSplit(absl::string_view(settings.data(), settings.size()), ':')) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(setting, absl::MaxSplits('=', 1));
    if (parts.second.find_first_not_of("0123456789;") != std::string::npos) break;
    codes[parts.first == "mt" ? "ms" : parts.first] = parts.second;
  }
  // Without it, a background colour would fill the rest of the line when the screen scrolls.
  const std::string erase = codes.contains("ne") ? "" : "\33[K";
  const auto color = [&](const char* name) {
    const std::string& code = codes[name];
    return code.empty() ? Color() : Color{"\33[" + code + "m" + erase, "\33[m" + erase};
  };
  return {color("ms"), color("fn"), color("ln"), color("bn"), color("se")};
}

absl::StatusOr<Colors> Colors::Choose(const std::string& when, int fd) {
  if (when != "auto" && when != "always" && when != "never") {
    return absl::InvalidArgumentError("--color must be auto, always or never, not '" + when + "'");
  }
  if (when == "never" || (when == "auto" && !WantsColor(fd))) return Colors();
  return OfGrep(Variable("GREP_COLORS"));
}

}  // namespace warpstring::cli
