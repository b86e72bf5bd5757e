# Serves TLS, with tls.crt and tls.key from secrets/server/:
#   docker compose -f compose.yaml -f compose.tls.yaml up
services:
  server:
    environment:
      WARPSTRING_TLS_CERT: /etc/warpstring/secrets/tls.crt
      WARPSTRING_TLS_KEY: /etc/warpstring/secrets/tls.key
