#include "kernels/pipeline/step.h"

#include "kernels/core/error.h"

namespace warpstring {

absl::Status Step::StatusOf(const std::optional<RowFault>& fault) const {
  if (!fault) return absl::OkStatus();
  const absl::Status error = Explain(fault->cause);
  ErrorContext context = ContextOf(error);
  context.row = fault->row;
  return MakeError(error.code(), std::string(error.message()), context);
}

}  // namespace warpstring
