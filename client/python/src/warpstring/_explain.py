"""Says why there is no connection. gRPC gives the cause only as text, which varies by version."""

from ._options import Tls

_UNRESOLVED = ("errors resolving", "dns resolution failed", "empty address list")
_UNREACHED = ("failed to connect to all addresses", "all backends failing", *_UNRESOLVED)
_CLOSED = (
    "socket closed",
    "connection reset",
    "broken pipe",
    "end of tcp stream",
    "endpoint closing",
    "settings",
)


def was_never_sent(cause: str) -> bool:
    return any(phrase in cause.lower() for phrase in _UNREACHED)


def _advice(target: str, tls: Tls | None, cause: str) -> str:
    text = cause.replace(target, "").lower().replace("_", " ")

    def says(*phrases: str) -> bool:
        return any(phrase in text for phrase in phrases)

    if says(*_UNRESOLVED):
        return f"the name in {target} has no address: check it, and that a replica is ready"
    if tls is None:
        if says(*_CLOSED):
            return f"{target} closed a plain-text connection: if it uses TLS, pass tls="
    elif says("not in peer certificate", "hostname verification"):
        return f"the certificate of {target} is for another name: give that as Tls(server_name=)"
    elif says("certificate verify failed"):
        return (
            f"the certificate of {target} is not trusted: give the CA that signed it as"
            " Tls(ca_file=), and check that it has not expired"
        )
    elif says("wrong version number", "packet length too long"):
        return f"{target} does not use TLS: connect in plain text, or give it a certificate"
    elif says("handshake") and not says("alert"):
        return f"the TLS handshake with {target} failed: check that the server uses TLS"
    elif says(*_CLOSED, "alert", "unwrap", "decryption error"):
        return f"{target} closed the TLS connection: " + (
            "it may need a client certificate, as Tls(cert_file=, key_file=)"
            if tls.cert_file is None
            else "check that its CA for clients signed the client certificate, and its dates"
        )
    return (
        f"no server answers at {target}: start one with `warpstring-server`, or check the address"
    )


def explain(target: str, tls: Tls | None, cause: str) -> str:
    detail = " ".join(cause.rpartition("last error: ")[2].split())
    return f"{_advice(target, tls, cause)} ({detail})"
