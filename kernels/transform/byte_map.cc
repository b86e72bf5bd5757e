#include "kernels/transform/byte_map.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/transform/transform.h"

namespace warpstring {

ByteMapStep::ByteMapStep(RangeAdd range) : range_(range) {
  for (int byte = 0; byte < 256; ++byte) table_.values[byte] = range.Apply(byte);
}

std::string ByteMapStep::Key() const {
  return std::string("map ").append(reinterpret_cast<const char*>(table_.values), sizeof(table_));
}

absl::Status ByteMapStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  Column mapped;
  uint8_t* out = rows.owned_data();
  const bool in_place = out != nullptr;
  if (!in_place) out = ResizeColumn<uint8_t>(mapped, rows.bytes());
  const uint8_t* in = rows.data();
  if (range_) {
    std::transform(in, in + rows.bytes(), out,
                   [range = *range_](uint8_t byte) { return range.Apply(byte); });
  } else {
    std::transform(in, in + rows.bytes(), out,
                   [this](uint8_t byte) { return table_.values[byte]; });
  }
  if (!in_place) rows.SetData(std::move(mapped));
  return absl::OkStatus();
}

StepPtr MakeAddBytes(int32_t delta) {
  return std::make_shared<ByteMapStep>(ByteMapStep::RangeAdd{0, 255, static_cast<uint8_t>(delta)});
}

StepPtr MakeAsciiUpper() {
  return std::make_shared<ByteMapStep>(
      ByteMapStep::RangeAdd{'a', 'z', static_cast<uint8_t>('A' - 'a')});
}

StepPtr MakeAsciiLower() {
  return std::make_shared<ByteMapStep>(ByteMapStep::RangeAdd{'A', 'Z', 'a' - 'A'});
}

absl::StatusOr<StepPtr> MakeTranslate(std::string_view table) {
  ByteTable values = {};
  if (table.size() != sizeof(values)) {
    return InvalidArgument(absl::StrCat("a translate table has 256 bytes, not ", table.size()),
                           {.reason = "BAD_TABLE", .field = "translate.table"});
  }
  std::ranges::copy(table, values.values);
  return std::make_shared<ByteMapStep>(values);
}

}  // namespace warpstring
