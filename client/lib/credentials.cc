#include "client/lib/credentials.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace warpstring::client {
namespace {

constexpr size_t kMaxFileBytes = 4 << 20;
// gRPC servers take 8 KiB of headers.
constexpr size_t kMaxTokenBytes = 4096;

struct Free {
  void operator()(std::FILE* file) const { std::fclose(file); }
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

absl::Status Refuse(const std::string& subject, const std::string& cause) {
  return absl::InvalidArgumentError(subject + ": " + cause);
}

absl::StatusOr<std::string> ReadFile(const std::string& path, const std::string& subject) {
  const Owned<std::FILE> file(std::fopen(path.c_str(), "rbe"));
  if (file == nullptr) return Refuse(subject, std::generic_category().message(errno));
  std::string bytes;
  char block[4096];
  while (std::feof(file.get()) == 0) {
    bytes.append(block, std::fread(block, 1, sizeof block, file.get()));
    if (std::ferror(file.get()) != 0) {
      return Refuse(subject, std::generic_category().message(errno));
    }
    if (bytes.size() > kMaxFileBytes) return Refuse(subject, "it is over 4 MiB");
  }
  return bytes;
}

Owned<BIO> View(const std::string& bytes) {
  return Owned<BIO>(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
}

// Without it, OpenSSL asks at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

// Null if there is none, or if any is damaged, as in a file that is half written.
Owned<X509> FirstCertificate(const std::string& pem) {
  ERR_clear_error();
  const Owned<BIO> bio = View(pem);
  Owned<X509> first;
  while (Owned<X509> next{PEM_read_bio_X509(bio.get(), nullptr, NoPassword, nullptr)}) {
    if (first == nullptr) first = std::move(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) first.reset();
  ERR_clear_error();
  return first;
}

// A secret given in place of its file's name must not reach a message.
std::string Subject(const std::string& role, const std::string& path) {
  if (path.find("-----BEGIN") != std::string::npos) return role + " (give its name, not its text)";
  return role + " " + absl::Utf8SafeCEscape(path);
}

absl::StatusOr<std::string> ReadCertificates(const std::string& role, const std::string& path,
                                             const std::string& checked) {
  absl::StatusOr<std::string> pem = ReadFile(path, Subject(role, path));
  if (pem.ok() && !checked.empty() && *pem == checked) return pem;
  if (pem.ok() && FirstCertificate(*pem) == nullptr) {
    return Refuse(Subject(role, path), "it holds no PEM certificate, or a damaged one");
  }
  return pem;
}

absl::StatusOr<std::string> ReadKey(const std::string& path, const std::string& certificate) {
  const std::string subject = Subject("the key file", path);
  absl::StatusOr<std::string> pem = ReadFile(path, subject);
  if (!pem.ok()) return pem;
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(View(*pem).get(), nullptr, NoPassword, nullptr));
  const bool fits =
      key != nullptr && X509_check_private_key(FirstCertificate(certificate).get(), key.get()) == 1;
  ERR_clear_error();
  if (key == nullptr) return Refuse(subject, "it holds no PEM private key without a password");
  if (!fits) return Refuse(subject, "it is not the key of the client certificate");
  return pem;
}

absl::StatusOr<std::string> CheckToken(std::string token, const std::string& subject) {
  if (token.find_first_of("\r\n") != std::string::npos) {
    return Refuse(subject, "it has a line break, but must be one token on one line");
  }
  if (const auto bad = std::ranges::find_if_not(token, absl::ascii_isgraph); bad != token.end()) {
    return Refuse(subject, absl::StrCat("byte ", bad - token.begin() + 1,
                                        " is not a visible ASCII character"));
  }
  if (token.size() > kMaxTokenBytes) {
    return Refuse(subject, absl::StrCat("it is over ", kMaxTokenBytes, " bytes"));
  }
  return token;
}

}  // namespace

absl::StatusOr<TlsFiles> ReadTlsFiles(const TlsOptions& options, const TlsFiles& checked) {
  // Otherwise our first use makes OpenSSL free its tables at exit, under gRPC's running threads.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  if (options.cert_file.empty() != options.key_file.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key must be given together");
  }
  TlsFiles files;
  if (!options.ca_file.empty()) {
    absl::StatusOr<std::string> ca = ReadCertificates("the CA file", options.ca_file, checked.ca);
    if (!ca.ok()) return ca.status();
    files.ca = *std::move(ca);
  }
  if (!options.cert_file.empty()) {
    absl::StatusOr<std::string> cert =
        ReadCertificates("the certificate file", options.cert_file, checked.cert);
    if (!cert.ok()) return cert.status();
    absl::StatusOr<std::string> key = ReadKey(options.key_file, *cert);
    if (!key.ok()) return key.status();
    files.cert = *std::move(cert);
    files.key = *std::move(key);
  }
  return files;
}

absl::StatusOr<std::string> ReadToken(const ClientOptions& options) {
  if (options.token_file.empty()) return CheckToken(options.token, "the token");
  if (!options.token.empty()) {
    return absl::InvalidArgumentError("give a token or a token file, not both");
  }
  // The path is left out, as it may be a token given by mistake.
  const std::string subject = "the token file";
  const absl::StatusOr<std::string> bytes = ReadFile(options.token_file, subject);
  if (!bytes.ok()) return bytes.status();
  std::string token;
  for (absl::string_view line : absl::StrSplit(absl::StripPrefix(*bytes, "\xEF\xBB\xBF"), '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    if (!token.empty()) return Refuse(subject, "it has several lines, but a client has one token");
    token = std::string(line);
  }
  if (token.empty()) return Refuse(subject, "it holds no token");
  return CheckToken(std::move(token), subject);
}

bool CanReadAgain(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error);
}

}  // namespace warpstring::client
