#pragma once

#include <string>

namespace warpstring {

// Paths, each empty if not in use. The certificate and key go together, and the CA needs them.
struct AccessOptions {
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string token_file;

  bool uses_tls() const { return !tls_cert.empty(); }
  bool needs_certificate() const { return !tls_client_ca.empty(); }
  bool needs_token() const { return !token_file.empty(); }
};

}  // namespace warpstring
