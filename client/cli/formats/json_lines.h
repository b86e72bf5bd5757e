#pragma once

#include <string_view>

#include "client/cli/formats/options.h"
#include "client/cli/formats/record_format.h"

namespace warpstring::cli {

// Whether a file's first line opens an array of records, as in a JSON file that is no JSON Lines.
bool StartsJsonArray(std::string_view line);

// Looks for a record that has the column, since a mistyped key would quietly match nothing. A start
// with no records passes.
FoundLayout FindJsonLines(const FileStart& start, const InputOptions& options);

}  // namespace warpstring::cli
