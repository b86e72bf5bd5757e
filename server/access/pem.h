#pragma once

#include <openssl/types.h>

#include <string>

#include "absl/status/status.h"

namespace warpstring {

// Reads PEM text. OpenSSL alone would take a list that is cut short. No error quotes the text.

// One or more whole certificates.
absl::Status CheckCertificates(const std::string& pem);

// A certificate, then any intermediates, and the certificate's own key, with no passphrase.
absl::Status CheckIdentity(const std::string& chain_pem, const std::string& key_pem);

// These put such text to use.
absl::Status UseIdentity(SSL_CTX& context, const std::string& chain_pem,
                         const std::string& key_pem);
absl::Status TrustClientsOf(SSL_CTX& context, const std::string& roots_pem);

// Whether the first certificate's time is over.
bool HasExpired(const std::string& chain_pem);

}  // namespace warpstring
