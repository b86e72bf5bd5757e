find_package(GTest CONFIG REQUIRED)
set(CMAKE_UNITY_BUILD ON)

# A GoogleTest program that ctest runs as one test: warpstring_test(NAME SOURCES ... LIBRARIES ...).
function(warpstring_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE
    warpstring_options ${arg_LIBRARIES} GTest::gmock GTest::gtest GTest::gtest_main)
  # Optimising test bodies costs more time than it saves.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  # From the source folder, the default WARPSTRING_TEST_DATA of ../shared/data is found.
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

# A target of scripts/fuzz: warpstring_fuzzer(NAME SOURCES ... LIBRARIES ... OPTIONS ...). The options
# are libFuzzer's, and any folders of seeds.
function(warpstring_fuzzer name)
  if(NOT WARPSTRING_SANITIZE MATCHES fuzzer)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;OPTIONS")
  add_executable(${name}-fuzzer ${arg_SOURCES})
  target_link_libraries(${name}-fuzzer PRIVATE warpstring_options ${arg_LIBRARIES})
  target_compile_options(${name}-fuzzer PRIVATE -O1)
  target_link_options(${name}-fuzzer PRIVATE -fsanitize=fuzzer)
  list(JOIN arg_OPTIONS "\n" options)
  file(WRITE ${PROJECT_BINARY_DIR}/${name}/options "${options}")
endfunction()

add_subdirectory(support)
add_subdirectory(kernels)
add_subdirectory(scheduler)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(e2e)
add_subdirectory(faulty_gpu)
add_subdirectory(recipes)
