# The compiler of scripts/fuzz. The libraries are those of environment.yml.
name: warpstring-fuzz
channels:
  - conda-forge
dependencies:
  - clangxx=22.1
  - compiler-rt=22.1
