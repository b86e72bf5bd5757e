#include "client/cli/argument_rules.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "client/cli/json.h"

namespace warpstring::cli {
namespace {

bool HasSeveralFiles(const Arguments& arguments) {
  const std::vector<std::string>& files = arguments.files;
  if (files.size() > 1 || !arguments.search.recursive) return files.size() > 1;
  std::error_code ignored;
  return files.empty() || (files[0] != "-" && std::filesystem::is_directory(files[0], ignored));
}

bool HasPatterns(const Arguments& arguments) {
  return !arguments.patterns.empty() || !arguments.pattern_files.empty();
}

absl::Status CheckSetName(const std::string& name, const Arguments& arguments) {
  if (HasPatterns(arguments)) return absl::InvalidArgumentError("--set cannot go with -e or -f");
  const MatchFlags& match = arguments.match;
  if (match.ignore_case || match.whole_word) {
    return absl::InvalidArgumentError("--set cannot go with -i or -w: a set has its own options");
  }
  if (name.empty() || !IsUtf8(name)) {
    return absl::InvalidArgumentError("--set needs a name; `warpstring info` lists them");
  }
  return absl::OkStatus();
}

// As in grep, the first word may be the pattern.
absl::Status FinishSearch(Arguments& arguments) {
  if (arguments.set_name.has_value()) {
    if (absl::Status status = CheckSetName(*arguments.set_name, arguments); !status.ok()) {
      return status;
    }
  } else if (!HasPatterns(arguments)) {
    if (arguments.files.empty()) {
      return absl::InvalidArgumentError(
          "search needs a pattern, -e PATTERN, -f FILE or --set NAME");
    }
    arguments.patterns.push_back(arguments.files.front());
    arguments.files.erase(arguments.files.begin());
  }
  if (arguments.search.quiet && arguments.output != "-") {
    return absl::InvalidArgumentError("-q prints nothing, so it cannot go with --output");
  }
  arguments.search.with_filename = HasSeveralFiles(arguments);
  return absl::OkStatus();
}

absl::Status CheckPatterns(const std::string& command, const Arguments& arguments) {
  if (arguments.set_name.has_value()) return CheckSetName(*arguments.set_name, arguments);
  if (HasPatterns(arguments)) return absl::OkStatus();
  return absl::InvalidArgumentError(command + " needs -e PATTERN or -f FILE, or --set NAME");
}

absl::Status CheckReplace(const Arguments& arguments) {
  if (absl::Status status = CheckPatterns("replace", arguments); !status.ok()) return status;
  const bool given[] = {!arguments.replacements.empty(), !arguments.rewrites.empty(),
                        arguments.mask.has_value(), arguments.key_file.has_value()};
  if (std::ranges::count(given, true) != 1) {
    return absl::InvalidArgumentError(
        "replace needs either --with TEXT, --rewrite T, --mask C or --key-file FILE");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyArgumentRules(Arguments& arguments) {
  absl::Status status;
  if (arguments.command == Command::kSearch) status = FinishSearch(arguments);
  if (arguments.command == Command::kReplace) status = CheckReplace(arguments);
  if (arguments.command == Command::kExtract) status = CheckPatterns("extract", arguments);
  if (arguments.files.empty() && !arguments.search.recursive) arguments.files = {"-"};
  return status;
}

}  // namespace warpstring::cli
