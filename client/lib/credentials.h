#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "warpstring/client_options.h"

namespace warpstring::client {

// What the files of a TlsOptions hold. Each is empty where no file is named.
struct TlsFiles {
  bool operator==(const TlsFiles&) const = default;

  std::string ca;
  std::string cert;
  std::string key;
};

// Fails unless each file is sound and the key fits the certificate. Certificates that equal
// those in `checked` are not parsed again, which for a large bundle takes many milliseconds.
absl::StatusOr<TlsFiles> ReadTlsFiles(const TlsOptions& options, const TlsFiles& checked = {});

// The token that the options give, or an empty string. No error quotes it.
absl::StatusOr<std::string> ReadToken(const ClientOptions& options);

// False for a pipe, such as a shell's <(...), which gives its bytes once and may then block.
bool CanReadAgain(const std::string& path);

}  // namespace warpstring::client
