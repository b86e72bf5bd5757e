# shellcheck shell=bash
# Sets up a toolchain and builds with it. docs/building.md describes the variables that steer this.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
source "$(dirname "${BASH_SOURCE[0]}")/gpu.sh"
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

# The distribution's counterparts of environment.yml and scripts/environments/test.yml.
readonly BUILD_PACKAGES=(
  g++ cmake ninja-build ccache pkgconf patchelf
  libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc libabsl-dev
  libcli11-dev libcpp-httplib-dev nlohmann-json3-dev libssl-dev prometheus-cpp-dev libspdlog-dev
  libjemalloc-dev libre2-dev libtomlplusplus-dev libxxhash-dev libzstd-dev zlib1g-dev
)
readonly TEST_PACKAGES=(
  libgmock-dev libgtest-dev python3 python3-grpcio python3-protobuf python3-pytest python3-xxhash
)

PRESET=${WARPSTRING_PRESET:-default}
BUILD_DIR=$(realpath -m "${WARPSTRING_BUILD_DIR:-$ROOT/build}")
CMAKE_OPTIONS=()

# Installs the compilers and libraries, and puts them on the PATH. Sets TOOLCHAIN.
set_up_toolchain() {
  TOOLCHAIN=${WARPSTRING_TOOLCHAIN:-}
  if [[ -z $TOOLCHAIN ]]; then
    TOOLCHAIN=system
    if [[ $(uname -m) == x86_64 ]] && conda_tool >/dev/null; then TOOLCHAIN=conda; fi
  fi
  case $TOOLCHAIN in
    conda)
      local prefix
      prefix=$(conda_environment environment.yml)
      activate_environment "$prefix"
      ;;
    system)
      apt_install "${BUILD_PACKAGES[@]}"
      # CMake looks for libraries beside each folder on the PATH, so the distribution's comes first.
      PATH=/usr/bin:$PATH:/usr/local/cuda/bin
      ;;
    none) ;;
    *) die "WARPSTRING_TOOLCHAIN must be conda, system or none, not '$TOOLCHAIN'" ;;
  esac
  # With paths relative to the checkout, every checkout hits the same cache entries.
  export CCACHE_BASEDIR=$ROOT CCACHE_NOHASHDIR=1
}

# Prints the Python that has the modules of tests/e2e, having installed it if need be.
test_python() {
  local prefix
  case $TOOLCHAIN in
    conda)
      prefix=$(conda_environment scripts/environments/test.yml)
      echo "$prefix/bin/python3"
      ;;
    system)
      apt_install "${TEST_PACKAGES[@]}"
      echo /usr/bin/python3
      ;;
    none) type -P python3 || die "the tests need python3" ;;
  esac
}

# Installs what the tests need, and adds them to the build.
enable_tests() {
  local python
  python=$(test_python)
  CMAKE_OPTIONS+=(-DWARPSTRING_TESTS=ON "-DPython3_EXECUTABLE=$python")
}

# Builds CUDA code only for this machine's GPUs, unless a preset or CUDAARCHS says otherwise.
target_this_machine() {
  [[ $PRESET == default ]] || return 0
  CUDAARCHS=${CUDAARCHS:-$(usable_gpu_architectures)}
  if [[ -n $CUDAARCHS ]]; then
    export CUDAARCHS
    CMAKE_OPTIONS+=(-DWARPSTRING_CUDA=ON)
  else
    # Such machines tend to have few cores, and joined files build in about half the time.
    CMAKE_OPTIONS+=(-DWARPSTRING_CUDA=OFF -DCMAKE_UNITY_BUILD=ON)
  fi
}

# Prints the value of an entry in BUILD_DIR's CMake cache, or nothing.
cache_value() { sed -n "s/^$1:[A-Z]*=//p" "$BUILD_DIR/CMakeCache.txt" 2>/dev/null || true; }

# Configures BUILD_DIR. CMake never looks again for a compiler or library that it has found, so the
# cache records what it was made for, and is dropped when that changes.
configure() {
  local identity fresh=()
  identity=$({
    echo "$ROOT $BUILD_DIR $PRESET $TOOLCHAIN ${CUDAARCHS:-} ${CC:-} ${CXX:-} $(type -P cmake)"
    cat "$ROOT/CMakePresets.json"
  } | sha256sum | cut -c-12)
  if [[ $(cache_value WARPSTRING_SETUP_ID) != "$identity" ]]; then
    say "Configuring $BUILD_DIR (toolchain: $TOOLCHAIN, preset: $PRESET${CUDAARCHS:+, GPU: $CUDAARCHS})"
    fresh=(--fresh)
  fi
  if ! quietly cmake -S "$ROOT" -B "$BUILD_DIR" --preset "$PRESET" "${fresh[@]}" \
    "${CMAKE_OPTIONS[@]}" "-DWARPSTRING_SETUP_ID:INTERNAL=$identity"; then
    rm -f "$BUILD_DIR/CMakeCache.txt" # It may hold the cause.
    die "CMake could not configure $BUILD_DIR"
  fi
  # Programs that are no longer built would be left behind, linked against the old toolchain.
  ((${#fresh[@]} == 0)) || quietly cmake --build "$BUILD_DIR" -- -t cleandead
}

# build [TARGET]...: builds the targets, or all.
build() {
  cmake --build "$BUILD_DIR" --parallel "$JOBS" --target "${@:-all}" >&2
}
