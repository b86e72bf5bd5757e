# shellcheck shell=bash
# What every script needs: strict mode, the project's folders and a way to talk to the user.

set -euo pipefail
shopt -s inherit_errexit nullglob

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
CACHE_DIR=${XDG_CACHE_HOME:-$HOME/.cache}/warpstring
JOBS=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# shellcheck disable=SC2034  # For the scripts that source this file.
readonly ROOT CACHE_DIR JOBS

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

usage_error() {
  printf 'error: %s\n\n' "$*" >&2
  usage >&2
  exit 2
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output status=0
  output=$("$@" 2>&1) || status=$?
  ((status == 0)) || printf '%s\n' "$output" >&2
  return "$status"
}

FAILED=()

# attempt FUNCTION: runs it in a subshell, up to its first error, and notes a failure in FAILED.
# `FUNCTION || ...` would not do, as bash then ignores errors throughout the function.
attempt() {
  local status
  set +e
  (set -e && "$1")
  status=$?
  set -e
  ((status == 0)) || FAILED+=("$1")
}
