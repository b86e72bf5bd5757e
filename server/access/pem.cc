#include "server/access/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace warpstring {
namespace {

struct Free {
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(SSL_CTX* context) const { SSL_CTX_free(context); }
  void operator()(X509* certificate) const { X509_free(certificate); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

// An older gRPC takes C strings, so this too reads up to the first NUL.
Owned<BIO> Open(const std::string& pem) { return Owned<BIO>(BIO_new_mem_buf(pem.c_str(), -1)); }

// Without this, OpenSSL would ask at the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

absl::Status Refuse(const std::string& problem) {
  ERR_clear_error();
  return absl::InvalidArgumentError(problem);
}

absl::Status RefuseWithCause(const std::string& problem) {
  const char* cause = ERR_reason_error_string(ERR_peek_last_error());
  return Refuse(absl::StrCat(problem, ": ", cause != nullptr ? cause : "OpenSSL gives no cause"));
}

// OpenSSL takes a part of a BEGIN line for a comment.
bool EndsInBeginLine(absl::string_view pem) {
  pem = absl::StripTrailingAsciiWhitespace(pem);
  const absl::string_view last_line = pem.substr(pem.rfind('\n') + 1);
  return !last_line.empty() && absl::StartsWith("-----BEGIN CERTIFICATE-----", last_line);
}

absl::StatusOr<std::vector<Owned<X509>>> ReadCertificates(const std::string& pem) {
  ERR_clear_error();
  const Owned<BIO> input = Open(pem);
  std::vector<Owned<X509>> certificates;
  while (Owned<X509> next{PEM_read_bio_X509(input.get(), nullptr, NoPassphrase, nullptr)}) {
    certificates.push_back(std::move(next));
  }
  const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  if (at_end && certificates.empty()) return Refuse("there is no certificate in PEM form");
  if (!at_end || EndsInBeginLine(pem) || absl::StrContains(pem, '\0')) {
    return Refuse(
        absl::StrCat("certificate ", certificates.size() + 1, " is damaged or cut short"));
  }
  ERR_clear_error();
  return certificates;
}

}  // namespace

absl::Status CheckCertificates(const std::string& pem) { return ReadCertificates(pem).status(); }

// A trial applies OpenSSL's policy on weak keys and signatures.
absl::Status CheckIdentity(const std::string& chain_pem, const std::string& key_pem) {
  const Owned<SSL_CTX> trial(SSL_CTX_new(TLS_server_method()));
  if (trial == nullptr) return RefuseWithCause("TLS is not available");
  return UseIdentity(*trial, chain_pem, key_pem);
}

absl::Status UseIdentity(SSL_CTX& context, const std::string& chain_pem,
                         const std::string& key_pem) {
  const auto chain = ReadCertificates(chain_pem);
  if (!chain.ok()) return chain.status();
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Open(key_pem).get(), nullptr, NoPassphrase, nullptr));
  if (key == nullptr) {
    return Refuse(absl::StrContains(key_pem, "ENCRYPTED")
                      ? "the key has a passphrase; give one without"
                      : "there is no whole private key in PEM form");
  }
  if (X509_check_private_key(chain->front().get(), key.get()) != 1) {
    return Refuse("the key does not belong to the first certificate");
  }
  for (const Owned<X509>& certificate : *chain) {
    const bool usable = certificate == chain->front()
                            ? SSL_CTX_use_certificate(&context, certificate.get()) == 1
                            : SSL_CTX_add1_chain_cert(&context, certificate.get()) == 1;
    if (!usable) return RefuseWithCause("a certificate cannot be used");
  }
  if (SSL_CTX_use_PrivateKey(&context, key.get()) != 1)
    return RefuseWithCause("the key cannot be used");
  return absl::OkStatus();
}

// The client is told the issuers that will do, and some show no certificate of any other.
absl::Status TrustClientsOf(SSL_CTX& context, const std::string& roots_pem) {
  const auto roots = ReadCertificates(roots_pem);
  if (!roots.ok()) return roots.status();
  // An intermediate, or a client's own certificate, may stand for a root.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(&context), X509_V_FLAG_PARTIAL_CHAIN);
  STACK_OF(X509_NAME)* const names = sk_X509_NAME_new_null();
  SSL_CTX_set_client_CA_list(&context, names);
  for (const Owned<X509>& root : *roots) {
    const X509_NAME* const name = X509_check_ca(root.get()) != 0 ? X509_get_subject_name(root.get())
                                                                 : X509_get_issuer_name(root.get());
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(&context), root.get()) != 1 ||
        sk_X509_NAME_push(names, X509_NAME_dup(name)) <= 0) {
      return RefuseWithCause("a certificate cannot be used");
    }
  }
  return absl::OkStatus();
}

bool HasExpired(const std::string& chain_pem) {
  const auto chain = ReadCertificates(chain_pem);
  return chain.ok() && X509_cmp_current_time(X509_get0_notAfter(chain->front().get())) < 0;
}

}  // namespace warpstring
