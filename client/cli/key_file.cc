#include "client/cli/key_file.h"

#include <fcntl.h>

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "client/cli/chunk.h"
#include "client/cli/descriptor.h"
#include "client/lib/utf8.h"

namespace warpstring::cli {
namespace {

constexpr size_t kMaxKeyFileBytes = size_t{64} << 10;

// A random key may end in the byte of LF too, but is all but never text.
bool IsPrintable(std::string_view text) {
  return client::IsUtf8(text) && std::ranges::none_of(text, [](char byte) {
           return byte != '\t' && absl::ascii_iscntrl(byte);
         });
}

}  // namespace

absl::StatusOr<std::string> ReadKeyFile(const std::string& path) {
  const std::string subject = "--key-file " + path;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC));
  if (file.get() < 0) return SystemError(subject);
  std::string key(kMaxKeyFileBytes + 1, '\0');
  size_t size = 0;
  while (size < key.size()) {
    const ssize_t count = read(file.get(), &key[size], key.size() - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return SystemError(subject);
    if (count > 0) size += count;
  }
  if (size > kMaxKeyFileBytes) return absl::InvalidArgumentError(subject + ": it is over 64 KiB");
  key.resize(size);
  const std::string_view line = Line{.bytes = key}.Text();
  if (IsPrintable(line))
    key = std::string(line.substr(line.starts_with(kUtf8Bom) ? kUtf8Bom.size() : 0));
  if (key.empty()) return absl::InvalidArgumentError(subject + ": the key is empty");
  return key;
}

}  // namespace warpstring::cli
