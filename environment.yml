# The release toolchain: the compilers, and every library that Warpstring links.
# The tools that only tests and linters need are in scripts/environments/.
name: warpstring
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=14.4
  - sysroot_linux-64=2.34 # The oldest glibc on which the programs run.
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - pkg-config=0.29
  - patchelf=0.19

  - cuda-version=13.0
  - cuda-nvcc=13.0
  - cuda-cudart-static=13.0
  - cuda-cccl=13.0

  - libgrpc=1.83
  - libprotobuf=7.35
  - libabseil=20260526
  - cli11=2.7
  - cpp-httplib=0.43
  - gmock=1.17
  - gtest=1.17
  - jemalloc=5.3
  - nlohmann_json=3.12
  - openssl=3.6
  - prometheus-cpp=1.3
  - re2=2025.11.05
  - spdlog=1.17
  - tomlplusplus=3.3
  - xxhash=0.8
  - zlib=1.3
  - zstd=1.5
