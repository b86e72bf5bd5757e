#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warpstring::cli {

struct ReaderVerdict {
  int64_t records = 0;  // That were read, and not as lines.
  std::string broken;   // The property that does not hold, if any.
};

// The first byte picks the options and the second how to cut and compress; the rest is a file. It
// must read the same however it is cut or compressed, and a field that is written must be read back
// with nothing else changed.
ReaderVerdict JudgeReaderInput(std::string_view input);

}  // namespace warpstring::cli
