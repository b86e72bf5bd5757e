warpstring_test(client_test
  SOURCES access_test.cc balancing_test.cc client_test.cc fake_server.cc format_test.cc
          parsing_test.cc pieces_test.cc slots_test.cc step_sets_test.cc stray_bytes_test.cc
          stream_test.cc
  LIBRARIES warpstring_cli absl::cord)

warpstring_test(reader_test SOURCES reader_fuzzer.cc reader_test.cc LIBRARIES warpstring_cli)

# The readers' own files, which spare it from building gRPC's code.
set(cli ${PROJECT_SOURCE_DIR}/client/cli)
file(GLOB formats ${cli}/formats/*.cc)
warpstring_fuzzer(readers
  SOURCES reader_fuzzer.cc ${formats} ${cli}/chunk.cc ${cli}/chunk_reader.cc
          ${cli}/sketch/sequence_parser.cc ${cli}/../lib/utf8.cc
  LIBRARIES absl::statusor absl::strings PkgConfig::ZSTD ZLIB::ZLIB
  # A zstd frame may ask for a window of 2 GiB.
  OPTIONS -max_len=160 -rss_limit_mb=4096 -dict=${CMAKE_CURRENT_SOURCE_DIR}/reader_fuzzer.dict)

warpstring_test(bench_test SOURCES bench_test.cc LIBRARIES warpstring_cli)

# The library against the real server.
warpstring_test(split_test SOURCES split_test.cc LIBRARIES warpstring_app warpstring_client)
warpstring_test(bit_buffer_test SOURCES bit_buffer_test.cc LIBRARIES warpstring_app warpstring_client)

# Run by tests/deploy/test_scale_out.py.
add_executable(scale_out_load ../deploy/scale_out_load.cc)
target_link_libraries(scale_out_load PRIVATE
  warpstring_options warpstring_client absl::strings Threads::Threads)
# In a folder of its own, which scripts/bundle does not pack.
set_target_properties(scale_out_load PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/deploy-tests)
