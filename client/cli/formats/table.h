#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "client/cli/formats/cells.h"
#include "client/cli/formats/record_format.h"

namespace warpstring::cli {

struct TableShape {
  Dialect dialect;
  std::vector<std::string> names;  // Folded. None without a header.
  size_t column = 0;               // Counted from 0.
  bool allow_formulas = false;
  bool may_lack_header = false;  // Neither a name nor a flag says that the first row is one.
};

// CSV or TSV.
std::unique_ptr<RecordFormat> MakeTableFormat(TableShape shape);

}  // namespace warpstring::cli
