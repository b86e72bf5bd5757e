#pragma once

#include <string>

#include "absl/status/status.h"

namespace warpstring {

// Checks of PEM text, made before gRPC gets it: gRPC gives no cause, and takes a list that is cut
// short. No error quotes the text.

// One or more whole certificates.
absl::Status CheckCertificates(const std::string& pem);

// A certificate, then any intermediates, and the certificate's own key, with no passphrase.
absl::Status CheckIdentity(const std::string& chain_pem, const std::string& key_pem);

// Whether the first certificate's time is over.
bool HasExpired(const std::string& chain_pem);

}  // namespace warpstring
