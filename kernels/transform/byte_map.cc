#include "kernels/transform/byte_map.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/pipeline/rewrite_rows.h"
#include "kernels/transform/encodings.h"
#include "kernels/transform/transform.h"

namespace warpstring {
namespace {

// Past this many, one look-up for each byte is faster than the vector loops.
constexpr size_t kMostFusedRanges = 4;
// The ranges take turns on a block while it is in the first-level cache.
constexpr int32_t kMapBlockBytes = 8 << 10;

}  // namespace

ByteMapStep::ByteMapStep(RangeAdd range) : ranges_({range}) {
  for (int byte = 0; byte < 256; ++byte) table_.values[byte] = range.Apply(byte);
}

std::string ByteMapStep::Key() const {
  return std::string(reverses_ ? "reverse and map " : "map ")
      .append(reinterpret_cast<const char*>(table_.values), sizeof(table_));
}

StepPtr ByteMapStep::FusedWith(const Step& next) const {
  const auto* second = dynamic_cast<const ByteMapStep*>(&next);
  if (second == nullptr) return nullptr;
  auto fused = std::make_shared<ByteMapStep>(table_, reverses_ != second->reverses_);
  for (uint8_t& value : fused->table_.values) value = second->table_.values[value];
  if (!ranges_.empty() && !second->ranges_.empty() &&
      ranges_.size() + second->ranges_.size() <= kMostFusedRanges) {
    fused->ranges_ = ranges_;
    for (const RangeAdd range : second->ranges_) fused->ranges_.push_back(range);
  }
  return fused;
}

void ByteMapStep::Map(const uint8_t* in, int32_t bytes, uint8_t* out) const {
  if (ranges_.empty()) {
    std::transform(in, in + bytes, out, [this](uint8_t byte) { return table_.values[byte]; });
    return;
  }
  for (int32_t at = 0; at < bytes; at += kMapBlockBytes) {
    const uint8_t* source = in + at;
    for (const RangeAdd range : ranges_) {
      std::transform(source, source + std::min(kMapBlockBytes, bytes - at), out + at,
                     [range](uint8_t byte) { return range.Apply(byte); });
      source = out + at;
    }
  }
}

absl::Status ByteMapStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  if (reverses_) {
    RewriteEachRow(rows, rows.bytes(), [this](absl::Span<const uint8_t> row, uint8_t* out) {
      return std::transform(row.rbegin(), row.rend(), out,
                            [this](uint8_t byte) { return table_.values[byte]; });
    });
  } else if (uint8_t* owned = rows.owned_data(); owned != nullptr) {
    Map(owned, rows.bytes(), owned);
  } else {
    Column mapped;
    Map(rows.data(), rows.bytes(), ResizeColumn<uint8_t>(mapped, rows.bytes()));
    rows.SetData(std::move(mapped));
  }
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
  return std::make_shared<ByteMapStep>(values, /*reverses=*/false);
}

StepPtr MakeReverseComplement() {
  // S, W and N are their own complements.
  constexpr std::string_view kCodes = "ACGTURYKMBVDHacgturykmbvdh";
  constexpr std::string_view kComplements = "TGCAAYRMKVBHDtgcaayrmkvbhd";
  ByteTable table = {};
  for (int byte = 0; byte < 256; ++byte) table.values[byte] = byte;
  for (size_t i = 0; i < kCodes.size(); ++i) {
    table.values[static_cast<uint8_t>(kCodes[i])] = kComplements[i];
  }
  return std::make_shared<ByteMapStep>(table, /*reverses=*/true);
}

}  // namespace warpstring
