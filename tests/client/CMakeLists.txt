warpstring_test(client_test
  SOURCES client_test.cc fake_server.cc format_test.cc parsing_test.cc stream_test.cc
  LIBRARIES warpstring_cli absl::cord)
