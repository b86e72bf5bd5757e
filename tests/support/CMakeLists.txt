add_library(warpstring_test_support STATIC emulated_backend.cc test_data.cc)
target_link_libraries(warpstring_test_support PUBLIC warpstring_core absl::time GTest::gmock)
target_compile_options(warpstring_test_support PRIVATE -O1)
