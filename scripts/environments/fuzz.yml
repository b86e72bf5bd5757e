# What scripts/fuzz builds with. RE2 and Abseil are the versions of environment.yml.
name: warpstring-fuzz
channels:
  - conda-forge
dependencies:
  - clangxx=22.1
  - compiler-rt=22.1
  - gtest=1.17
  - libabseil=20260526
  - re2=2025.11.05
