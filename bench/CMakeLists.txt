add_executable(grpc-bench grpc_bench.cc)
target_link_libraries(grpc-bench PRIVATE
  warpstring_options warpstring_client nlohmann_json::nlohmann_json)

if(WARPSTRING_HAS_CUDA)
  add_executable(kernel-bench kernel_bench.cc)
  target_link_libraries(kernel-bench PRIVATE warpstring_backend nlohmann_json::nlohmann_json)
endif()

add_executable(empty-service empty_service.cc)
target_link_libraries(empty-service PRIVATE warpstring_net warpstring_proto)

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
    DEPENDS hyperscan_peer.cc workload.h
    VERBATIM)
  add_custom_target(hyperscan_peer ALL DEPENDS ${peer})
else()
  message(STATUS "No Hyperscan peer: it needs the distribution's g++ and libhyperscan-dev")
endif()
