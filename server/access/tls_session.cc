#include "server/access/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/access/pem.h"

namespace warpstring {
namespace {

// For TLS 1.2. Those of 1.3 are all as good.
constexpr char kCiphers[] = "ECDHE+AESGCM:ECDHE+CHACHA20";

absl::Status Failure() {
  const char* cause = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return absl::UnavailableError(absl::StrCat("TLS: ", cause != nullptr ? cause : "closed"));
}

// Each offer is its length and its name.
int ChooseHttp2(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                const unsigned char* offers, unsigned size, void* /*data*/) {
  for (unsigned at = 0; at + 2 < size; at += 1 + offers[at]) {
    if (offers[at] != 2 || offers[at + 1] != 'h' || offers[at + 2] != '2') continue;
    *chosen = offers + at + 1;
    *chosen_size = 2;
    return SSL_TLSEXT_ERR_OK;
  }
  return SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace

absl::StatusOr<TlsContext> MakeTlsContext(const TlsFiles& files) {
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const raw = context.get();
  if (raw == nullptr || SSL_CTX_set_cipher_list(raw, kCiphers) != 1) return Failure();
  // The system's policy may ask for more.
  if (SSL_CTX_get_min_proto_version(raw) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  }
  SSL_CTX_set_options(raw, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_session_cache_mode(raw, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(raw, 0);
  SSL_CTX_set_alpn_select_cb(raw, ChooseHttp2, nullptr);
  if (absl::Status status = UseIdentity(*raw, files.chain, files.key); !status.ok()) return status;
  if (!files.client_ca.empty()) {
    if (absl::Status status = TrustClientsOf(*raw, files.client_ca); !status.ok()) return status;
    SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, nullptr);
  }
  return context;
}

absl::StatusOr<std::unique_ptr<TlsSession>> TlsSession::Make(const TlsContext& context) {
  std::unique_ptr<TlsSession> session(new TlsSession());
  session->ssl_ = SSL_new(context.get());
  BIO* const bio = session->ssl_ == nullptr ? nullptr : BIO_new(Method());
  if (bio == nullptr) return Failure();
  BIO_set_data(bio, session.get());
  BIO_set_init(bio, 1);
  SSL_set_bio(session->ssl_, bio, bio);
  SSL_set_accept_state(session->ssl_);
  return session;
}

TlsSession::~TlsSession() { SSL_free(ssl_); }

// OpenSSL's own buffers in memory would cost another copy each way.
const BIO_METHOD* TlsSession::Method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "warpstring");
    BIO_meth_set_read_ex(made, [](BIO* bio, char* bytes, size_t room, size_t* size) {
      std::string_view& incoming = static_cast<TlsSession*>(BIO_get_data(bio))->incoming_;
      *size = incoming.copy(bytes, room);
      incoming.remove_prefix(*size);
      BIO_clear_retry_flags(bio);
      if (*size == 0) BIO_set_retry_read(bio);
      return *size > 0 ? 1 : 0;
    });
    BIO_meth_set_write_ex(made, [](BIO* bio, const char* bytes, size_t size, size_t* written) {
      static_cast<TlsSession*>(BIO_get_data(bio))->outgoing_.append(bytes, size);
      *written = size;
      return 1;
    });
    BIO_meth_set_ctrl(made, [](BIO* /*bio*/, int command, auto /*number*/, void* /*pointer*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return made;
  }();
  return method;
}

absl::StatusOr<size_t> TlsSession::Decrypt(std::string_view& wire, absl::Span<char> text) {
  ERR_clear_error();
  incoming_ = wire;
  const size_t owed = outgoing_.size();
  size_t size = 0;
  const int result = SSL_read_ex(ssl_, text.data(), text.size(), &size);
  wire = std::exchange(incoming_, {});
  if (result != 1 && SSL_get_error(ssl_, result) != SSL_ERROR_WANT_READ) return Failure();
  // OpenSSL only declines, and its answers would pile up for a client that does not read.
  if (established_ && outgoing_.size() > owed && SSL_version(ssl_) < TLS1_3_VERSION) {
    return absl::UnavailableError("TLS: the client has asked to renegotiate");
  }
  established_ = established_ || SSL_is_init_finished(ssl_) == 1;
  return result == 1 ? size : 0;
}

absl::Status TlsSession::Encrypt(std::string_view text) {
  ERR_clear_error();
  size_t size = 0;
  if (!text.empty() && SSL_write_ex(ssl_, text.data(), text.size(), &size) != 1) return Failure();
  return absl::OkStatus();
}

std::optional<std::string> TlsSession::CertificateDigest() const {
  const X509* const certificate = SSL_get0_peer_certificate(ssl_);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (!established_ || certificate == nullptr || SSL_get_verify_result(ssl_) != X509_V_OK ||
      X509_digest(certificate, EVP_sha256(), digest.data(), &size) != 1) {
    return std::nullopt;
  }
  return std::string(digest.begin(), digest.begin() + size);
}

}  // namespace warpstring
