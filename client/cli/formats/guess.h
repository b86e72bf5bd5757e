#pragma once

#include <string_view>

#include "client/cli/formats/options.h"
#include "client/cli/formats/record_format.h"

namespace warpstring::cli {

// The format that a file's name stands for, or kGuess.
Format FormatOfName(std::string_view file);

// Whether the file is read as lines whatever it holds.
bool IsAlwaysLines(std::string_view file, const InputOptions& options);

// For any other file. `bytes` are its first, after any byte order mark, and `is_all` says that no
// more follow. The answer does not depend on how many it is shown.
FoundLayout FindLayout(std::string_view file, std::string_view bytes, bool is_all,
                       const InputOptions& options);

}  // namespace warpstring::cli
