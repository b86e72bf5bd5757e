# Every dependency is a system package, from conda-forge or the distribution.

# The client library's, which warpstring-config.cmake.in finds again for its users.
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED) # Debian's has no CMake package.
endif()
find_package(gRPC CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
if(WARPSTRING_LIBRARY_ONLY)
  return()
endif()

find_package(PkgConfig REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(re2 CONFIG QUIET)
if(NOT TARGET re2::re2) # Debian's has no CMake package.
  pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
  add_library(re2::re2 ALIAS PkgConfig::RE2)
endif()
find_package(ZLIB REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(JEMALLOC REQUIRED IMPORTED_TARGET jemalloc)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED) # Used as headers alone.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# Debian builds cpp-httplib as a library, while conda-forge ships the header alone.
add_library(warpstring_httplib INTERFACE)
find_package(httplib CONFIG QUIET)
if(httplib_FOUND)
  target_link_libraries(warpstring_httplib INTERFACE httplib::httplib)
else()
  pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
  target_link_libraries(warpstring_httplib INTERFACE PkgConfig::HTTPLIB)
endif()
