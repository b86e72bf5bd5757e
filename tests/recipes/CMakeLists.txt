# The rest of this folder needs more tools, and scripts/test-recipes runs it. This test is here too
# so that it meets every toolchain.
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
add_test(NAME cmake_package
  COMMAND ${CMAKE_COMMAND} -E env WARPSTRING_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
          WARPSTRING_LIBRARY_BUILD=${PROJECT_BINARY_DIR}
          ${Python3_EXECUTABLE} -B -m pytest --quiet tests/recipes/test_cmake_package.py
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(cmake_package PROPERTIES TIMEOUT 900)

# Never built: it tells clang-tidy and editors the example's flags.
add_library(example_flags OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/cpp/redact.cc)
target_link_libraries(example_flags PRIVATE warpstring::client)
