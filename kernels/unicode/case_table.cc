#include "kernels/unicode/case_table.h"

#include <cstring>
#include <optional>
#include <string>
#include <vector>

namespace warpstring {
namespace {

constexpr uint32_t kCapitalSigma = 0x3a3;

// Empty unless the texts have one size and differ only in their last three bytes.
std::optional<uint32_t> FlipsBetween(const std::string& before, const std::string& after) {
  if (before.size() != after.size() || (before.size() > 3 && before[0] != after[0])) return {};
  uint32_t flips = 0;
  for (size_t i = 0; i < before.size(); ++i) {
    flips = flips >> 8 | uint32_t{static_cast<uint8_t>(before[i] ^ after[i])} << 16;
  }
  return flips;
}

std::shared_ptr<const DeviceTable> BuildCaseTable(CaseChange change) {
  RuneTableBuilder table;
  for (const auto& [rune, mapped] : CaseMappings(change)) {
    std::string before;
    std::string after;
    AppendUtf8(before, rune);
    for (const uint32_t part : mapped) AppendUtf8(after, part);
    if (const std::optional<uint32_t> flips = FlipsBetween(before, after)) {
      table.Add(rune, *flips);
      continue;
    }
    std::vector<uint32_t> text(DivideUp(after.size(), sizeof(uint32_t)));
    std::memcpy(text.data(), after.data(), after.size());
    table.Add(rune, CaseEntry::kResized | table.Append(after.size(), text));
  }
  if (change == CaseChange::kLower) {
    table.Add(kCapitalSigma, CaseEntry::kSigma);
    table.Add(CasedRunes(), CaseEntry::kCased);
    table.Add(CaseIgnorableRunes(), CaseEntry::kIgnorable);
  }
  return std::move(table).Finish();
}

template <CaseChange kChange>
std::shared_ptr<const DeviceTable> KeptCaseTable() {
  static const std::shared_ptr<const DeviceTable> table = BuildCaseTable(kChange);
  return table;
}

}  // namespace

std::shared_ptr<const DeviceTable> CaseTableFor(CaseChange change) {
  if (change == CaseChange::kUpper) return KeptCaseTable<CaseChange::kUpper>();
  if (change == CaseChange::kLower) return KeptCaseTable<CaseChange::kLower>();
  return KeptCaseTable<CaseChange::kFold>();
}

}  // namespace warpstring
