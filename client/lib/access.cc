#include "client/lib/access.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "client/lib/targets.h"

namespace warpstring::client {
namespace {

constexpr std::chrono::seconds kReadInterval{1};

bool CanReadAllAgain(const TlsOptions& tls) {
  const auto fine = [](const std::string& path) { return path.empty() || CanReadAgain(path); };
  return fine(tls.ca_file) && fine(tls.cert_file) && fine(tls.key_file);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Access>> Access::Create(const ClientOptions& options) {
  absl::StatusOr<std::vector<std::string>> targets = ParseTargets(options.address);
  if (!targets.ok()) return targets.status();
  absl::StatusOr<std::string> token = ReadToken(options);
  if (!token.ok()) return token.status();
  Snapshot first = {.token = *std::move(token)};
  if (options.tls.has_value()) {
    if (!std::ranges::all_of(options.tls->server_name, absl::ascii_isgraph)) {
      return absl::InvalidArgumentError("the TLS server name must be visible ASCII characters");
    }
    absl::StatusOr<TlsFiles> tls = ReadTlsFiles(*options.tls);
    if (!tls.ok()) return tls.status();
    first.tls = *std::move(tls);
  }
  first.pool = std::make_shared<const ChannelPool>(*targets, options, first.tls);
  return std::unique_ptr<Access>(new Access(options, *std::move(targets), std::move(first)));
}

Access::Access(ClientOptions options, std::vector<std::string> targets, Snapshot first)
    : options_(std::move(options)),
      targets_(std::move(targets)),
      current_(std::make_shared<const Snapshot>(std::move(first))),
      next_read_(std::chrono::steady_clock::now() + kReadInterval) {}

std::shared_ptr<const Access::Snapshot> Access::Current() {
  {
    const auto now = std::chrono::steady_clock::now();
    const std::scoped_lock lock(mutex_);
    if (now < next_read_) return current_;
    next_read_ = now + kReadInterval;
  }
  return Refresh();
}

std::shared_ptr<const Access::Snapshot> Access::Refresh() {
  const std::scoped_lock refreshing(refresh_mutex_);
  // Only this function writes current_, so it may read it without mutex_.
  const std::shared_ptr<const Snapshot> old = current_;
  auto next = std::make_shared<Snapshot>(*old);
  if (CanReadAgain(options_.token_file)) next->token = ReadToken(options_).value_or(old->token);
  if (options_.tls.has_value() && CanReadAllAgain(*options_.tls)) {
    next->tls = ReadTlsFiles(*options_.tls, old->tls).value_or(old->tls);
  }
  if (next->tls != old->tls) {
    next->pool = std::make_shared<const ChannelPool>(targets_, options_, next->tls);
  }
  const std::scoped_lock lock(mutex_);
  current_ = std::move(next);
  return current_;
}

}  // namespace warpstring::client
