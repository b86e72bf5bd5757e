#pragma once

#include <string_view>

#include "client/cli/formats/options.h"
#include "client/cli/formats/record_format.h"

namespace warpstring::cli {

// Finds a table's header, its delimiter among `delimiters`, and the column. A table of one column
// gets the first delimiter.
FoundLayout FindTable(const FileStart& start, std::string_view delimiters,
                      const InputOptions& options);

}  // namespace warpstring::cli
