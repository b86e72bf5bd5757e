#include "kernels/search/case_fold.h"

#include <cstring>
#include <numeric>

#include "kernels/search/ascii.h"
#include "kernels/unicode/re2_tables.h"

namespace warpstring {
namespace {

DeviceTable BuildFoldTable() {
  DeviceTable table(CaseFolds().back().rune + 1);
  std::iota(table.begin(), table.end(), 0);
  for (const CaseFold fold : CaseFolds()) table[fold.rune] = fold.lowest;
  return table;
}

}  // namespace

const std::shared_ptr<const DeviceTable>& FoldTable() {
  static const auto& table =
      *new std::shared_ptr(std::make_shared<const DeviceTable>(BuildFoldTable()));
  return table;
}

std::vector<int32_t> FoldInPlace(uint8_t* data, absl::Span<int32_t> offsets) {
  const Folds folds = {FoldTable()->data(), static_cast<uint32_t>(FoldTable()->size())};
  std::vector<int32_t> lost;
  int32_t from = 0;
  int32_t to = 0;
  for (int32_t& offset : offsets) {
    for (const int32_t end = offset; from < end;) {
      if (data[from] < 0x80) {
        const int32_t run = SkipAscii(data, from, end) - from;
        if (to != from) std::memmove(data + to, data + from, run);
        from += run;
        to += run;
      } else {
        const Utf8Sequence sequence = DecodeUtf8(data + from, end - from);
        const int32_t bytes = folds.Write(sequence, data + from, data + to);
        from += sequence.bytes;
        to += bytes;
        for (int32_t i = bytes; i < sequence.bytes; ++i) lost.push_back(to);
      }
    }
    offset = to;
  }
  return lost;
}

}  // namespace warpstring
