# Languages, flags and output folders. Sets WARPSTRING_HAS_CUDA and defines warpstring_options,
# which every target of ours links.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16) # Files are joined to read headers less often.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

if(WARPSTRING_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(cuda_wanted ${CMAKE_CUDA_COMPILER})
else()
  set(cuda_wanted ${WARPSTRING_CUDA})
endif()
set(WARPSTRING_HAS_CUDA OFF)
if(cuda_wanted)
  set(WARPSTRING_HAS_CUDA ON)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Machine code for the H100, and PTX that the driver compiles for any other card since Turing.
    set(CMAKE_CUDA_ARCHITECTURES "75-virtual;90-real" CACHE STRING "GPU architectures")
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static) # One binary starts with or without a driver.
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
endif()
message(STATUS "CUDA back end: ${WARPSTRING_HAS_CUDA}")

add_library(warpstring_options INTERFACE)
target_include_directories(warpstring_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(warpstring_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo>")
target_compile_options(warpstring_options INTERFACE # g++ takes joined files for headers.
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
if(WARPSTRING_WERROR)
  target_compile_options(warpstring_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()
if(WARPSTRING_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${WARPSTRING_SANITIZE};-fno-sanitize-recover=all>"
    $<$<COMPILE_LANGUAGE:CXX>:-fno-omit-frame-pointer>)
  add_link_options(-fsanitize=${WARPSTRING_SANITIZE})
endif()
if(WARPSTRING_SANITIZE MATCHES fuzzer)
  # The headers of Abseil and protobuf must agree with their libraries, which g++ built without
  # sanitizers: on how templates are mangled, and on the layout of their containers.
  add_compile_options(-w -fclang-abi-compat=17 "-D__has_feature(x)=0" -U__SANITIZE_ADDRESS__)
endif()
