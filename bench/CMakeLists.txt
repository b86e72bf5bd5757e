add_library(warpstring_bench_cases STATIC cases.cc)
target_link_libraries(warpstring_bench_cases PUBLIC warpstring_backend nlohmann_json::nlohmann_json)

add_executable(scheduler-bench scheduler_bench.cc)
target_link_libraries(scheduler-bench
  PRIVATE warpstring_allocator warpstring_bench_cases warpstring_scheduler)

if(WARPSTRING_HAS_CUDA)
  add_executable(kernel-bench kernel_bench.cc timed_gpu.cc)
  target_link_libraries(kernel-bench PRIVATE warpstring_bench_cases)
endif()

add_executable(hash-peer hash_peer.cc)
target_link_libraries(hash-peer PRIVATE warpstring_options Threads::Threads)

# add_hash_loops(NAME FLAG...) gives the peer bench::NAME, compiled with these flags.
function(add_hash_loops name)
  add_library(hash_loops_${name} OBJECT hash_loops.cc)
  target_link_libraries(hash_loops_${name} PRIVATE warpstring_options OpenSSL::Crypto)
  target_include_directories(hash_loops_${name} SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
  target_compile_definitions(hash_loops_${name} PRIVATE WARPSTRING_LOOPS=${name})
  target_compile_options(hash_loops_${name} PRIVATE ${ARGN})
  target_link_libraries(hash-peer PRIVATE hash_loops_${name})
endfunction()
add_hash_loops(kBaselineLoops)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_hash_loops(kAvx2Loops -mavx2)
  add_hash_loops(kAvx512Loops -mavx512f)
endif()

add_executable(bit-bench bit_bench.cc)
target_link_libraries(bit-bench PRIVATE warpstring_client warpstring_options Threads::Threads)

# add_bit_loops(NAME FLAG...) does the same for the local bit vector.
function(add_bit_loops name)
  add_library(bit_loops_${name} OBJECT bit_loops.cc)
  target_link_libraries(bit_loops_${name} PRIVATE warpstring_options)
  target_compile_definitions(bit_loops_${name} PRIVATE WARPSTRING_LOOPS=${name})
  target_compile_options(bit_loops_${name} PRIVATE -O3 -funroll-loops ${ARGN})
  target_link_libraries(bit-bench PRIVATE bit_loops_${name})
endfunction()
add_bit_loops(kBaselineBitLoops)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_bit_loops(kAvx2BitLoops -mavx2 -mpopcnt)
  add_bit_loops(kAvx512BitLoops -mavx512f -mavx512vbmi2 -mavx512vpopcntdq -mpopcnt)
endif()

add_executable(column-peer column_peer.cc)
target_link_libraries(column-peer PRIVATE warpstring_client warpstring_options OpenSSL::Crypto)

# The Python package as its wheel has it, for machines where nothing can be installed.
set(package_source ${PROJECT_SOURCE_DIR}/client/python/src/warpstring)
set(package ${PROJECT_BINARY_DIR}/python/warpstring)
add_custom_target(python_package
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${package}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${package_source} ${package}
  COMMAND protobuf::protoc -I . --include_imports --descriptor_set_out=${package}/api.binpb
          warpstring/v1/string_service.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/proto
  VERBATIM)
add_dependencies(column-peer python_package)

add_executable(re2-peer re2_peer.cc)
target_link_libraries(re2-peer PRIVATE warpstring_options re2::re2 Threads::Threads)

add_executable(empty-service empty_service.cc)
target_link_libraries(empty-service PRIVATE warpstring_allocator warpstring_net warpstring_proto)

# The peer uses the distribution's Hyperscan and compiler whatever the toolchain, because
# conda-forge's build of it needs AVX-512. Linked statically, it runs wherever a bundle does.
find_program(SYSTEM_CXX g++ PATHS /usr/bin NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
if(SYSTEM_CXX AND EXISTS /usr/include/hs/hs.h)
  set(peer ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/hyperscan-peer)
  add_custom_command(
    OUTPUT ${peer}
    COMMAND ${CMAKE_COMMAND} -E env PATH=/usr/bin:/bin
            ${SYSTEM_CXX} -std=c++20 -O2 -Wall -Wextra -static -pthread -I${PROJECT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/hyperscan_peer.cc -lhs -o ${peer}
    DEPENDS hyperscan.h hyperscan_peer.cc regex_peer.h workload.h
    VERBATIM)
  add_custom_target(hyperscan_peer ALL DEPENDS ${peer})
else()
  message(STATUS "No Hyperscan peer: it needs the distribution's g++ and libhyperscan-dev")
endif()
