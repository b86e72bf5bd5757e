#include "kernels/transform/percent.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "kernels/pipeline/rewrite_rows.h"
#include "kernels/transform/decode_rows.h"
#include "kernels/transform/encodings.h"
#include "kernels/transform/hex.h"

namespace warpstring {
namespace {

// What a byte is written as. Copying all four bytes needs no branch.
struct PercentForm {
  uint8_t text[3];
  uint8_t size;
};

std::array<PercentForm, 256> ListPercentForms() {
  std::array<PercentForm, 256> forms = {};
  for (uint32_t byte = 0; byte < forms.size(); ++byte) {
    forms[byte] = FlagUnreserved(byte) != 0
                      ? PercentForm{{static_cast<uint8_t>(byte), 0, 0}, 1}
                      : PercentForm{{'%', UpperHexDigit(byte >> 4), UpperHexDigit(byte & 15)}, 3};
  }
  return forms;
}

}  // namespace

absl::Status PercentEncodeStep::RunCpu(HostRows& rows, const StepRun& run) const {
  static const std::array<PercentForm, 256> kForms = ListPercentForms();
  int64_t room = 0;
  for (const uint8_t byte : absl::MakeConstSpan(rows.data(), rows.bytes())) {
    room += kForms[byte].size;
  }
  if (!run.Claim(room)) return absl::OkStatus();
  const auto encode = [&room](absl::Span<const uint8_t> row, uint8_t* out) {
    const int64_t most = room;
    int64_t size = 0;
    for (const uint8_t byte : row) {
      const PercentForm& form = kForms[byte];
      std::memcpy(out + size, &form, sizeof(form));
      size = std::min(size + form.size, most);  // Shared bytes may have changed since the count.
    }
    room -= size;
    return out + size;
  };
  RewriteEachRow(rows, room + int64_t{sizeof(PercentForm)}, encode);
  return absl::OkStatus();
}

absl::Status PercentDecodeStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  const auto decode = [](absl::Span<const uint8_t> row, uint8_t*& end) -> std::optional<uint8_t> {
    uint8_t* out = end;
    for (size_t at = 0; at < row.size(); ++at) {
      uint8_t byte = row[at];
      if (byte == '%') {
        if (row.size() - at < 3 || !IsHexDigit(row[at + 1]) || !IsHexDigit(row[at + 2])) {
          return kStrayPercent;
        }
        byte = HexValue(row[at + 1], row[at + 2]);
        at += 2;
      }
      *out++ = byte;
    }
    end = out;
    return std::nullopt;
  };
  return StatusOf(DecodeEachRow(rows, keep_invalid_, decode));
}

absl::Status PercentDecodeStep::Explain(uint8_t /*cause*/) const {
  return BadEncoding("the row holds a % without two hexadecimal digits after it");
}

StepPtr MakePercentEncode() { return std::make_shared<PercentEncodeStep>(); }

StepPtr MakePercentDecode(bool keep_invalid) {
  return std::make_shared<PercentDecodeStep>(keep_invalid);
}

}  // namespace warpstring
