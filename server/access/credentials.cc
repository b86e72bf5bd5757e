#include "server/access/credentials.h"

#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/access/pem.h"
#include "server/log/log.h"

namespace warpstring {
namespace {

constexpr int64_t kMaxFileBytes = int64_t{4} << 20;

using Texts = std::vector<std::string>;

}  // namespace

absl::StatusOr<std::unique_ptr<Credentials>> Credentials::Load(const AccessOptions& options) {
  std::unique_ptr<Credentials> credentials(new Credentials(options));
  std::vector<FileWatch>& watches = credentials->watches_;
  for (FileWatch& watch : watches) WS_RETURN_IF_ERROR(watch.Load());
  if (!watches.empty()) {
    credentials->poller_.emplace([&watches] {
      for (FileWatch& watch : watches) watch.Poll();
    });
  }
  return credentials;
}

Credentials::Credentials(AccessOptions options) : options_(std::move(options)) {
  if (options_.uses_tls()) {
    watches_.emplace_back(
        absl::StrCat("--tls-cert ", options_.tls_cert, " and --tls-key ", options_.tls_key),
        Texts{options_.tls_cert, options_.tls_key}, kMaxFileBytes,
        [this](const Texts& texts) { return SetIdentity(texts[0], texts[1]); });
  }
  if (options_.needs_certificate()) {
    watches_.emplace_back("--tls-client-ca " + options_.tls_client_ca,
                          Texts{options_.tls_client_ca}, kMaxFileBytes,
                          [this](const Texts& texts) { return SetClientCa(texts[0]); });
  }
  if (options_.needs_token()) {
    watches_.emplace_back("--token-file " + options_.token_file, Texts{options_.token_file},
                          kMaxFileBytes,
                          [this](const Texts& texts) { return SetTokens(texts[0]); });
  }
}

std::shared_ptr<const TlsFiles> Credentials::tls() const {
  const std::scoped_lock lock(mutex_);
  return tls_;
}

std::shared_ptr<const TokenSet> Credentials::tokens() const {
  const std::scoped_lock lock(mutex_);
  return tokens_;
}

absl::Status Credentials::SetIdentity(const std::string& chain, const std::string& key) {
  WS_RETURN_IF_ERROR(CheckIdentity(chain, key));
  const std::shared_ptr<const TlsFiles> old = tls();
  if (HasExpired(chain)) {
    if (old != nullptr) return absl::InvalidArgumentError("the certificate has expired");
    // A renewal will be picked up, so this need not stop the start.
    LogWarning(absl::StrCat("--tls-cert ", options_.tls_cert, ": the certificate has expired"));
  }
  const std::scoped_lock lock(mutex_);
  tls_ = std::make_shared<const TlsFiles>(
      TlsFiles{.chain = chain, .key = key, .client_ca = old != nullptr ? old->client_ca : ""});
  return absl::OkStatus();
}

absl::Status Credentials::SetClientCa(const std::string& pem) {
  WS_RETURN_IF_ERROR(CheckCertificates(pem));
  const std::scoped_lock lock(mutex_);
  if (tls_ == nullptr) return absl::InvalidArgumentError("it needs --tls-cert and --tls-key");
  tls_ = std::make_shared<const TlsFiles>(
      TlsFiles{.chain = tls_->chain, .key = tls_->key, .client_ca = pem});
  return absl::OkStatus();
}

absl::Status Credentials::SetTokens(const std::string& text) {
  absl::StatusOr<TokenSet> tokens = TokenSet::Parse(text);
  if (!tokens.ok()) return tokens.status();
  const std::scoped_lock lock(mutex_);
  tokens_ = std::make_shared<const TokenSet>(*std::move(tokens));
  return absl::OkStatus();
}

}  // namespace warpstring
