#pragma once

#include "client/cli/formats/options.h"
#include "client/cli/formats/record_format.h"

namespace warpstring::cli {

// Looks for a record that has the column, since a mistyped key would quietly match nothing. A start
// with no records passes.
FoundLayout FindJsonLines(const FileStart& start, const InputOptions& options);

}  // namespace warpstring::cli
