# The tools of scripts/lint.
name: warpstring-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1
  - clang-22=22.1 # For the compiler's own headers, which clang-tools lacks.
  - buf=1.66
  - mypy=1.20
  - python=3.12
  - ruff=0.16
  - shellcheck=0.11
