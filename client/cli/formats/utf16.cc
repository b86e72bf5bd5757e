#include "client/cli/formats/utf16.h"

#include <cstdint>

#include "client/cli/formats/characters.h"

namespace warpstring::cli {
namespace {

using namespace std::string_view_literals;

// How far the end of the first line is looked for.
constexpr size_t kUtf16SniffBytes = size_t{64} << 10;

uint32_t Utf16UnitAt(std::string_view bytes, size_t at, bool little_endian) {
  const uint32_t first = static_cast<uint8_t>(bytes[at]);
  const uint32_t second = static_cast<uint8_t>(bytes[at + 1]);
  return little_endian ? first | (second << 8) : (first << 8) | second;
}

class Utf16Decoder : public Decoder {
 public:
  explicit Utf16Decoder(bool little_endian) : little_endian_(little_endian) {}

  absl::Status Decode(std::string_view& in, std::span<char>& out) override {
    if (given_ == text_.size()) {
      Convert(in);
      if (text_.empty() && is_damaged_) {
        return absl::DataLossError("the UTF-16 text has half of a surrogate pair");
      }
    }
    const size_t size = text_.copy(out.data(), out.size(), given_);
    given_ += size;
    out = out.subspan(size);
    return absl::OkStatus();
  }

  absl::Status CheckEnd(std::string_view unused) const override {
    if (unused.empty()) return absl::OkStatus();
    return absl::DataLossError("the UTF-16 text ends in the middle of a character");
  }

 private:
  void Convert(std::string_view& in) {
    text_.clear();
    given_ = 0;
    while (in.size() >= 2) {
      uint32_t code = Utf16UnitAt(in, 0, little_endian_);
      const bool is_pair = IsHighSurrogate(code);
      if (is_pair && in.size() < 4) return;
      const uint32_t low = is_pair ? Utf16UnitAt(in, 2, little_endian_) : code;
      is_damaged_ = is_pair != IsLowSurrogate(low);
      if (is_damaged_) return;
      if (is_pair) code = JoinSurrogates(code, low);
      if (is_past_mark_) AppendCodePoint(code, text_);
      is_past_mark_ = true;
      in.remove_prefix(is_pair ? 4 : 2);
    }
  }

  bool little_endian_;
  bool is_past_mark_ = false;
  bool is_damaged_ = false;
  std::string text_;
  size_t given_ = 0;
};

}  // namespace

// Binary data may start with the mark too, so the first line must also end in a 16-bit unit, or be
// the only one.
Sniff SniffUtf16(std::string_view start) {
  for (const std::string_view mark : {"\xFF\xFE\0\0"sv, "\0\0\xFE\xFF"sv}) {
    if (start.starts_with(mark)) {
      return {.refusal = "this is UTF-32; convert it with `iconv -f UTF-32 -t UTF-8`"};
    }
    if (mark.starts_with(start) && start != "\xFF\xFE") return {.needs_more = true};
  }
  const bool little_endian = start.starts_with("\xFF\xFE");
  if (!little_endian && !start.starts_with("\xFE\xFF")) return {.needs_more = start == "\xFE"};
  start = start.substr(0, kUtf16SniffBytes);
  for (size_t at = 2; at + 1 < start.size(); at += 2) {
    if (Utf16UnitAt(start, at, little_endian) == '\n') {
      return {.decoder = std::make_unique<Utf16Decoder>(little_endian)};
    }
  }
  Sniff sniff = {.needs_more = start.size() < kUtf16SniffBytes};
  const bool starts_with_ascii = start.size() >= 4 && Utf16UnitAt(start, 2, little_endian) < 0x80;
  if (starts_with_ascii || (start.size() % 2 == 0 && start.find('\n') == std::string_view::npos)) {
    sniff.decoder = std::make_unique<Utf16Decoder>(little_endian);
  }
  return sniff;
}

bool StartsLikeUtf16(std::string_view text) {
  text = text.substr(0, 16);
  for (size_t i = 1; i < text.size(); ++i) {
    if ((text[i] == '\0') == (text[i - 1] == '\0')) return false;
  }
  return text.size() >= 4;
}

}  // namespace warpstring::cli
