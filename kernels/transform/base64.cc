#include "kernels/transform/base64.h"

#include <algorithm>
#include <memory>
#include <string>

#include "kernels/pipeline/rewrite_rows.h"
#include "kernels/transform/decode_rows.h"

namespace warpstring {
namespace {

std::string Base64Digits(Base64Alphabet alphabet) {
  return std::string("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789")
      .append(LastBase64Digits(alphabet));
}

std::string Base64Name(Base64Alphabet alphabet) {
  return alphabet == Base64Alphabet::kUrl ? "base64url" : "base64";
}

// One to three bytes become four.
inline void EncodeBase64Group(const ByteTable& digits, const uint8_t* in, int bytes, uint8_t* out) {
  uint32_t group = 0;
  for (int i = 0; i < bytes; ++i) group |= uint32_t{in[i]} << (16 - 8 * i);
  for (int i = 0; i < 4; ++i) out[i] = i <= bytes ? digits.values[group >> (18 - 6 * i) & 63] : '=';
}

// One to four digits become one byte fewer. Returns the OR of their values.
inline uint8_t DecodeBase64Group(const ByteTable& values, const uint8_t* in, int digits,
                                 uint8_t* out) {
  uint32_t group = 0;
  uint8_t seen = 0;
  for (int i = 0; i < digits; ++i) {
    const uint8_t value = values.values[in[i]];
    seen |= value;
    group |= uint32_t{value} << (18 - 6 * i);
  }
  for (int i = 0; i < digits - 1; ++i) out[i] = group >> (16 - 8 * i);
  return seen;
}

}  // namespace

Base64EncodeStep::Base64EncodeStep(Base64Alphabet alphabet) : alphabet_(alphabet) {
  const std::string digits = Base64Digits(alphabet);
  for (int index = 0; index < 256; ++index) digits_.values[index] = digits[index % 64];
}

std::string Base64EncodeStep::Key() const { return "encode " + Base64Name(alphabet_); }

absl::Status Base64EncodeStep::RunCpu(HostRows& rows, const StepRun& run) const {
  int64_t bytes = 0;
  for (int32_t row = 0; row < rows.count(); ++row) {
    bytes += Base64EncodedBytes(std::ssize(rows.Row(row)));
  }
  if (!run.Claim(bytes)) return absl::OkStatus();
  RewriteEachRow(rows, bytes, [this](absl::Span<const uint8_t> row, uint8_t* out) {
    const uint8_t* in = row.data();
    for (; row.end() - in >= 3; in += 3, out += 4) EncodeBase64Group(digits_, in, 3, out);
    if (in == row.end()) return out;
    EncodeBase64Group(digits_, in, row.end() - in == 1 ? 1 : 2, out);
    return out + 4;
  });
  return absl::OkStatus();
}

Base64DecodeStep::Base64DecodeStep(Base64Alphabet alphabet, bool keep_invalid)
    : alphabet_(alphabet), keep_invalid_(keep_invalid) {
  std::ranges::fill(values_.values, 0xff);
  uint8_t value = 0;
  for (const char digit : Base64Digits(alphabet)) {
    values_.values[static_cast<uint8_t>(digit)] = value++;
  }
}

std::string Base64DecodeStep::Key() const {
  return "decode " + Base64Name(alphabet_) + (keep_invalid_ ? " or keep" : "");
}

absl::Status Base64DecodeStep::RunCpu(HostRows& rows, const StepRun& /*run*/) const {
  const auto decode = [this](absl::Span<const uint8_t> row,
                             uint8_t*& end) -> std::optional<uint8_t> {
    const Base64Shape shape = Base64Shape::Of(row.data(), static_cast<int32_t>(row.size()));
    const uint8_t* in = row.data();
    uint8_t* out = end;
    uint8_t seen = 0;
    for (int32_t groups = shape.digits / 4; groups > 0; --groups, in += 4, out += 3) {
      seen |= DecodeBase64Group(values_, in, 4, out);
    }
    seen |= DecodeBase64Group(values_, in, shape.digits % 4, out);
    if (seen > 63) return kBadDigit;
    if (!shape.valid()) return kBadLength;
    end += shape.decoded_bytes();
    return std::nullopt;
  };
  return StatusOf(DecodeEachRow(rows, keep_invalid_, decode));
}

absl::Status Base64DecodeStep::Explain(uint8_t cause) const {
  const std::string name = Base64Name(alphabet_);
  return BadEncoding(cause == kBadDigit
                         ? "the row holds a byte that is no " + name +
                               " digit, such as whitespace or padding in the wrong place"
                         : "the row's length or padding is wrong for " + name);
}

StepPtr MakeBase64Encode(Base64Alphabet alphabet) {
  return std::make_shared<Base64EncodeStep>(alphabet);
}

StepPtr MakeBase64Decode(Base64Alphabet alphabet, bool keep_invalid) {
  return std::make_shared<Base64DecodeStep>(alphabet, keep_invalid);
}

}  // namespace warpstring
