# One set of cases, linked once with the real kernels and once with their host build.
add_library(kernel_cases OBJECT
  bit_edit_test.cc
  bits_test.cc dictionary_test.cc growth_test.cc harness.cc hash_test.cc multiply_test.cc
  random_regex.cc re2_reference.cc regex_groups_test.cc regex_test.cc replace_test.cc
  search_options_test.cc search_reference.cc search_test.cc transform_test.cc
  unicode_reference.cc unicode_test.cc
  window_hash_test.cc)
target_sources(kernel_cases PRIVATE distance_test.cc rewrite_test.cc)
target_sources(kernel_cases PRIVATE encodings_test.cc text_steps_test.cc)
target_sources(kernel_cases PRIVATE min_hash_test.cc window_select_test.cc)
target_link_libraries(kernel_cases PRIVATE warpstring_cpu_backend OpenSSL::Crypto)
target_link_libraries(kernel_cases PUBLIC warpstring_test_support nlohmann_json::nlohmann_json)
target_include_directories(kernel_cases SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_options(kernel_cases PRIVATE -O1)

warpstring_test(kernels_test
  SOURCES input_test.cc output_area_test.cc real_backends.cc
  LIBRARIES kernel_cases warpstring_backend)
warpstring_test(emulated_kernels_test
  SOURCES emulated_backends.cc host_rows_test.cc out_of_memory_test.cc regex_compile_test.cc
    device_work_test.cc regex_fuzzer.cc
  LIBRARIES kernel_cases warpstring_cpu_backend warpstring_kernels_emulated)

warpstring_fuzzer(regex
  SOURCES re2_reference.cc regex_fuzzer.cc search_reference.cc
  LIBRARIES warpstring_kernels warpstring_test_support
  OPTIONS -max_len=96 -dict=${CMAKE_CURRENT_SOURCE_DIR}/regex_fuzzer.dict)
