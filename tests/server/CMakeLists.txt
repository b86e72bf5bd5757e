warpstring_test(server_test
  SOURCES callers_test.cc codec_test.cc connections_test.cc detached_rows_test.cc fair_pool_test.cc
          files_test.cc flags_test.cc frame_meter_test.cc metrics_test.cc pattern_cache_test.cc
          server_test.cc shm_test.cc stream_test.cc tls_session_test.cc
  LIBRARIES warpstring_app)
target_sources(server_test PRIVATE request_fuzz_test.cc request_judge.cc request_mutator.cc)

# Protobuf logs each string that is not UTF-8, so its standard error is closed.
warpstring_fuzzer(requests
  SOURCES request_fuzzer.cc request_judge.cc request_mutator.cc
  LIBRARIES warpstring_rpc warpstring_test_support
  OPTIONS -max_len=1024 -timeout=60 -close_fd_mask=2
          -dict=${CMAKE_CURRENT_SOURCE_DIR}/request_fuzzer.dict)
