#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/cli/formats/options.h"
#include "client/cli/formats/record_format.h"

namespace warpstring::cli {

// FASTA or FASTQ. The error says which columns there are.
absl::StatusOr<std::unique_ptr<RecordFormat>> MakeSequenceFormat(bool is_fastq,
                                                                 const InputOptions& options);

}  // namespace warpstring::cli
