warpstring_test(server_test
  SOURCES callers_test.cc
          codec_test.cc detached_rows_test.cc files_test.cc flags_test.cc metrics_test.cc
          pattern_cache_test.cc server_test.cc shm_test.cc stream_test.cc
  LIBRARIES warpstring_app)
