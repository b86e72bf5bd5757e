# warpstring_client: the library. Its public headers are those in include/.
add_library(warpstring_client STATIC
  lib/access.cc
  lib/bit_buffer.cc
  lib/bit_ops.cc
  lib/call_sets.cc
  lib/channel_pool.cc
  lib/client.cc
  lib/credentials.cc
  lib/dispatcher.cc
  lib/error_detail.cc
  lib/explain.cc
  lib/join.cc
  lib/join_numbers.cc
  lib/nearest_parts.cc
  lib/piece_sender.cc
  lib/piece_size.cc
  lib/row_slice.cc
  lib/row_slice_writing.cc
  lib/rows.cc
  lib/server_errors.cc
  lib/set_sender.cc
  lib/shared_region.cc
  lib/slot_pool.cc
  lib/split_call.cc
  lib/targets.cc
  lib/transport.cc
  lib/utf8.cc)
add_library(warpstring::client ALIAS warpstring_client)
target_include_directories(warpstring_client PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(warpstring_client PUBLIC cxx_std_20)
target_link_libraries(warpstring_client
  PUBLIC warpstring_proto absl::span absl::status absl::statusor absl::time
  PRIVATE $<BUILD_INTERFACE:warpstring_options> absl::cord absl::strings OpenSSL::Crypto
          Threads::Threads)
if(WARPSTRING_LIBRARY_ONLY)
  return()
endif()

# warpstring_cli: all of the command but main, so that tests can link it.
add_library(warpstring_cli STATIC
  cli/argument_rules.cc
  cli/arguments.cc
  cli/bench/bench_command.cc
  cli/bench/corpus.cc
  cli/bench/engine.cc
  cli/bench/histogram.cc
  cli/bench/link.cc
  cli/bench/load.cc
  cli/bench/operation.cc
  cli/bench/plan.cc
  cli/bench/reply.cc
  cli/bench/results.cc
  cli/bench/schedule.cc
  cli/bench/trial.cc
  cli/bench/workload.cc
  cli/chunk.cc
  cli/chunk_reader.cc
  cli/colors.cc
  cli/connection.cc
  cli/dedup/clusters.cc
  cli/dedup/dedup_command.cc
  cli/dedup/fingerprint.cc
  cli/dedup/fingerprinter.cc
  cli/dedup/index.cc
  cli/extract_command.cc
  cli/file_walker.cc
  cli/formats/cells.cc
  cli/formats/characters.cc
  cli/formats/compression.cc
  cli/formats/guess.cc
  cli/formats/input.cc
  cli/formats/json_lines.cc
  cli/formats/json_scanner.cc
  cli/formats/json_string.cc
  cli/formats/record_format.cc
  cli/formats/sequences.cc
  cli/formats/table.cc
  cli/formats/table_header.cc
  cli/formats/utf16.cc
  cli/hash_command.cc
  cli/input_options.cc
  cli/json.cc
  cli/key_file.cc
  cli/min_hash_command.cc
  cli/nearest_command.cc
  cli/numbers.cc
  cli/output.cc
  cli/output_file.cc
  cli/pattern_list.cc
  cli/process_chunk.cc
  cli/progress.cc
  cli/query.cc
  cli/read_whole.cc
  cli/regex_traits.cc
  cli/remote.cc
  cli/replace_command.cc
  cli/rewrite_command.cc
  cli/routing.cc
  cli/search_command.cc
  cli/search_format.cc
  cli/sketch/sequence_parser.cc
  cli/sketch/signature.cc
  cli/sketch/sketch_command.cc
  cli/sketch/sketcher.cc
  cli/status_commands.cc
  cli/steps.cc
  cli/stray_bytes.cc
  cli/stream.cc
  cli/transform_command.cc
  cli/translate_table.cc
  cli/windows_command.cc)
target_link_libraries(warpstring_cli
  PUBLIC warpstring_options warpstring_client
  PRIVATE absl::cord absl::flat_hash_map absl::hash absl::str_format absl::strings CLI11::CLI11
          OpenSSL::Crypto PkgConfig::ZSTD Threads::Threads ZLIB::ZLIB)
set_target_properties(warpstring_cli PROPERTIES UNITY_BUILD ON)
# Parsing the command line takes no time, and optimising CLI11 takes a lot.
set_source_files_properties(cli/arguments.cc PROPERTIES
  COMPILE_DEFINITIONS WARPSTRING_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -O1)

add_executable(warpstring cli/main.cc)
target_link_libraries(warpstring PRIVATE warpstring_cli)
