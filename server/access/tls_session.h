#pragma once

#include <openssl/bio.h>
#include <openssl/types.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/access/credentials.h"

namespace warpstring {

// What the sessions of one set of files share: TLS 1.2 or later, forward secrecy, HTTP/2 and no
// resumption. A client may come without a certificate, so that health probes need none, but one
// that it shows must be valid.
using TlsContext = std::shared_ptr<SSL_CTX>;
absl::StatusOr<TlsContext> MakeTlsContext(const TlsFiles& files);

// The server's side of one TLS connection, with no socket. After an error it is good for nothing
// but sending `outgoing`, which tells the client why. Not thread-safe.
class TlsSession {
 public:
  static constexpr size_t kRecordBytes = 16 << 10;

  static absl::StatusOr<std::unique_ptr<TlsSession>> Make(const TlsContext& context);

  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  // Takes bytes off the front of `wire`, and returns how many it has put in `text`. That is zero
  // only once all of `wire` is taken and nothing more can be made of it.
  absl::StatusOr<size_t> Decrypt(std::string_view& wire, absl::Span<char> text);

  // Adds to `outgoing`. The session must be established.
  absl::Status Encrypt(std::string_view text);

  // The bytes to send, to which Decrypt may add too. Remove them as they are sent.
  std::string& outgoing() { return outgoing_; }

  bool established() const { return established_; }

  // The SHA-256 of the certificate that the client has proved to be its own.
  std::optional<std::string> CertificateDigest() const;

 private:
  TlsSession() = default;

  static const BIO_METHOD* Method();

  SSL* ssl_ = nullptr;
  std::string_view incoming_;
  std::string outgoing_;
  bool established_ = false;
};

}  // namespace warpstring
