#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "server/access/tls_session.h"
#include "server/rpc/pipe.h"

namespace warpstring {

// The text within `wire`. Reading drives the handshake, and what is written meanwhile
// leaves after it.
// `on_established` gets the session's CertificateDigest before any text is read.
std::shared_ptr<Pipe> MakeTlsPipe(
    std::shared_ptr<Pipe> wire, std::unique_ptr<TlsSession> session,
    absl::AnyInvocable<void(const std::optional<std::string>&)> on_established);

}  // namespace warpstring
