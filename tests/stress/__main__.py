"""Runs the tool from a checkout or a bundle: python3 tests/stress --help."""

import os
import sys
from pathlib import Path

_TESTS = Path(__file__).resolve().parents[1]
_BUILD = _TESTS.parent if (_TESTS / "e2e" / "stubs").is_dir() else _TESTS.parent / "build"

if __name__ == "__main__":
    os.environ.setdefault("WARPSTRING_BIN", str(_BUILD / "bin"))
    os.environ.setdefault("WARPSTRING_STUBS", str(_BUILD / "tests" / "e2e" / "stubs"))
    sys.path[:1] = [str(_TESTS), str(_TESTS / "e2e")]
    from stress.command import main

    sys.exit(main())
