add_subdirectory(backend)
add_subdirectory(scheduler)

add_library(warpstring_log STATIC log/log.cc)
target_link_libraries(warpstring_log
  PUBLIC warpstring_options
  PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)

add_library(warpstring_library_logs STATIC log/library_logs.cc)
target_compile_definitions(warpstring_library_logs PRIVATE
  WARPSTRING_GRPC_USES_ABSL_LOG=$<VERSION_GREATER_EQUAL:${gRPC_VERSION},1.65>
  WARPSTRING_PROTOBUF_USES_ABSL_LOG=$<VERSION_GREATER_EQUAL:${Protobuf_VERSION},4>)
target_link_libraries(warpstring_library_logs PRIVATE
  warpstring_log absl::strings gRPC::gpr protobuf::libprotobuf
  $<TARGET_NAME_IF_EXISTS:absl::log_globals> $<TARGET_NAME_IF_EXISTS:absl::log_initialize>
  $<TARGET_NAME_IF_EXISTS:absl::log_sink_registry>)

add_library(warpstring_files STATIC files/file_watch.cc files/read_file.cc)
target_link_libraries(warpstring_files
  PUBLIC warpstring_options absl::statusor Threads::Threads
  PRIVATE warpstring_log absl::hash absl::strings)

add_library(warpstring_access STATIC
  access/credentials.cc access/pem.cc access/tls_session.cc access/token_set.cc)
target_link_libraries(warpstring_access
  PUBLIC warpstring_files absl::span OpenSSL::SSL
  PRIVATE warpstring_log absl::strings)

add_library(warpstring_net STATIC
  net/address.cc net/connection.cc net/connections.cc net/frame_meter.cc net/shedder.cc)
target_link_libraries(warpstring_net
  PUBLIC warpstring_options absl::flat_hash_map absl::flat_hash_set absl::statusor absl::strings
         absl::time Threads::Threads)

add_library(warpstring_shm STATIC
  shm/greeting.cc shm/region.cc shm/region_table.cc shm/shm_socket.cc shm/socket_file.cc)
target_link_libraries(warpstring_shm
  PUBLIC warpstring_options absl::any_invocable absl::span absl::statusor Threads::Threads
  PRIVATE warpstring_log warpstring_net OpenSSL::Crypto)

add_library(warpstring_patterns STATIC
  patterns/compile_queue.cc patterns/pattern_cache.cc patterns/pattern_set.cc patterns/set_store.cc)
target_link_libraries(warpstring_patterns
  PUBLIC warpstring_options warpstring_kernels absl::time Threads::Threads
  PRIVATE warpstring_log OpenSSL::Crypto)

add_library(warpstring_metrics STATIC metrics/http_server.cc metrics/metrics.cc)
target_link_libraries(warpstring_metrics
  PUBLIC warpstring_net warpstring_patterns warpstring_scheduler
  PRIVATE prometheus-cpp::core)
# None of these is on the way of a request, and optimising their libraries slows the build.
set_source_files_properties(
  app/config_file.cc app/flags.cc app/health_check.cc app/settings.cc
  PROPERTIES COMPILE_OPTIONS -O0)

add_custom_command(
  OUTPUT health.pb.cc health.pb.h
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR}/rpc --cpp_out=. health.proto
  DEPENDS rpc/health.proto
  VERBATIM)
add_library(warpstring_health_proto STATIC ${CMAKE_CURRENT_BINARY_DIR}/health.pb.cc)
target_include_directories(warpstring_health_proto SYSTEM INTERFACE ${PROJECT_BINARY_DIR})
target_link_libraries(warpstring_health_proto PUBLIC protobuf::libprotobuf)

add_library(warpstring_rpc STATIC
  bits/bit_session.cc
  rpc/bit_messages.cc
  rpc/bit_streams.cc
  rpc/call.cc
  rpc/callers.cc
  rpc/codecs/distance.cc
  rpc/codecs/distance_prelude.cc
  rpc/codecs/hash.cc
  rpc/codecs/min_hash.cc
  rpc/codecs/multiply.cc
  rpc/codecs/patterns.cc
  rpc/codecs/rows.cc
  rpc/codecs/search.cc
  rpc/codecs/shared_spans.cc
  rpc/codecs/steps.cc
  rpc/codecs/transform.cc
  rpc/detached_rows.cc
  rpc/error_details.cc
  rpc/fair_pool.cc
  rpc/grpc_server.cc
  rpc/health.cc
  rpc/inflate.cc
  rpc/message_checks.cc
  rpc/open_streams.cc
  rpc/parsed_size.cc
  rpc/plain_ports.cc
  rpc/reception.cc
  rpc/reflection.cc
  rpc/row_buffers.cc
  rpc/security.cc
  rpc/server_info.cc
  rpc/stream_envelope.cc
  rpc/streams.cc
  rpc/unary_reactor.cc
  rpc/uploads.cc
  rpc/utf8.cc
  rpc/wire.cc)
target_link_libraries(warpstring_rpc
  PUBLIC warpstring_access warpstring_metrics warpstring_proto warpstring_shm
  PRIVATE warpstring_health_proto warpstring_log gRPC::grpc++_reflection ZLIB::ZLIB)
if(gRPC_VERSION VERSION_GREATER_EQUAL 1.83)
  target_sources(warpstring_rpc PRIVATE rpc/metered_endpoint.cc rpc/metered_ports.cc rpc/tls_pipe.cc)
  target_compile_definitions(warpstring_rpc PRIVATE WARPSTRING_METERED_PORTS)
endif()
# Reflection needs the service's descriptor, which no code refers to, so the linker would drop it.
target_link_options(warpstring_rpc INTERFACE
  LINKER:--undefined=descriptor_table_warpstring_2fv1_2fstring_5fservice_2eproto)

add_library(warpstring_app STATIC
  app/backends.cc
  app/byte_size.cc
  app/config_file.cc
  app/flags.cc
  app/health_check.cc
  app/pattern_directory.cc
  app/pattern_file.cc
  app/process.cc
  app/server.cc
  app/settings.cc)
target_compile_definitions(warpstring_app PUBLIC WARPSTRING_SERVER_VERSION="${PROJECT_VERSION}")
target_include_directories(warpstring_app SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
target_link_libraries(warpstring_app
  PUBLIC warpstring_backend warpstring_rpc
  PRIVATE warpstring_httplib warpstring_library_logs warpstring_log CLI11::CLI11
          nlohmann_json::nlohmann_json)

if(WARPSTRING_SANITIZE) # Sanitizers bring their own.
  add_library(warpstring_allocator INTERFACE)
else()
  add_library(warpstring_allocator OBJECT app/allocator.cc)
  target_link_libraries(warpstring_allocator PUBLIC warpstring_options PkgConfig::JEMALLOC)
endif()

add_executable(warpstring-server main.cc)
target_link_libraries(warpstring-server
  PRIVATE warpstring_allocator warpstring_app OpenSSL::Crypto)

if(WARPSTRING_SANITIZE MATCHES fuzzer)
  target_compile_options(warpstring_log PRIVATE -std=c++23) # For fmt, without __has_feature.
  target_compile_definitions(warpstring_rpc PRIVATE NDEBUG) # As Abseil's Mutex was built.
endif()
