# Unoptimised, the tests would run these loops for far longer than optimising them takes.
if(WARPSTRING_SANITIZE)
  add_compile_options($<$<CONFIG:Debug>:-O1>)
endif()

add_library(warpstring_core STATIC
  core/error.cc core/input.cc core/operation.cc core/output_area.cc core/reply_quota.cc
  core/result_builder.cc core/state.cc core/step_quota.cc core/step_work.cc core/workspace.cc)
target_link_libraries(warpstring_core PUBLIC
  warpstring_options absl::cord absl::inlined_vector absl::span absl::status absl::statusor
  absl::strings)

add_library(warpstring_kernels_host OBJECT
  bits/bit_edit.cc
  bits/bit_script.cc
  bits/bit_step.cc
  bits/host_bits.cc
  distance/candidates.cc
  distance/distance.cc
  distance/edit_distance.cc
  distance/host_nearest.cc
  distance/host_pair.cc
  distance/row_table.cc
  hash/crc32c.cc
  hash/digests.cc
  hash/min_hash.cc
  hash/min_hash_host.cc
  hash/min_hash_loops.cc
  hash/row_hash.cc
  hash/row_limit.cc
  hash/window_hash.cc
  pipeline/host_lines.cc
  pipeline/host_rows.cc
  pipeline/output_plan.cc
  pipeline/pipeline.cc
  pipeline/splice.cc
  pipeline/stage.cc
  pipeline/step.cc
  regex/alphabet.cc
  regex/graph.cc
  regex/host_filter.cc
  regex/judge.cc
  regex/nfa_cache.cc
  regex/obstacles.cc
  regex/re2_search.cc
  regex/regex_search.cc
  regex/regex_set.cc
  regex/required_literals.cc
  regex/row_search.cc
  regex/syntax.cc
  regex/unit_builder.cc
  regex/warp_tables.cc
  regex/write_dfa.cc
  replace/recipes.cc
  replace/replace_step.cc
  search/case_fold.cc
  search/host_occurrences.cc
  search/host_report.cc
  search/host_scan.cc
  search/link_states.cc
  search/literal_matcher.cc
  search/literal_search.cc
  search/literal_set.cc
  search/position_units.cc
  search/search_stage.cc
  search/small_batch.cc
  search/trie.cc
  search/whole_word.cc
  text/case_step.cc
  text/normal_step.cc
  text/rearrange.cc
  text/spacing.cc
  transform/base64.cc
  transform/byte_map.cc
  transform/hex.cc
  transform/percent.cc
  transform/rows_output.cc
  unicode/case_table.cc
  unicode/normal_table.cc
  unicode/re2_tables.cc
  unicode/rune_set.cc
  unicode/ucd.cc)
target_link_libraries(warpstring_kernels_host PUBLIC warpstring_core absl::flat_hash_map re2::re2)
target_include_directories(warpstring_kernels_host SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(warpstring_kernels_host PRIVATE OpenSSL::Crypto)
set_source_files_properties(hash/digests.cc hash/min_hash_host.cc hash/row_hash.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # Their macros.

# xxHash fixes its vector width when it is compiled, so row_hash.cc picks among builds of it.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(warpstring_kernels_host PRIVATE hash/xxh3_avx2.cc hash/xxh3_avx512.cc)
  set_source_files_properties(hash/xxh3_avx2.cc PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(hash/xxh3_avx512.cc PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()

set(device_sources
  arithmetic/multiply.cu
  bits/bit_edit.cu
  bits/bit_step.cu
  device/key_sorter.cu
  device/primitives.cu
  distance/device_best.cu
  distance/device_lanes.cu
  distance/device_pairs.cu
  distance/device_symbols.cu
  distance/nearest.cu
  hash/dna_windows.cu
  hash/min_hash.cu
  hash/minimizers.cu
  hash/row_hash.cu
  hash/row_limit.cu
  hash/shingle_units.cu
  hash/window_hash.cu
  hash/window_select.cu
  pipeline/claim_rows.cu
  pipeline/device_batch.cu
  pipeline/keep_ranges.cu
  pipeline/row_index.cu
  pipeline/splice.cu
  pipeline/split_lines.cu
  pipeline/upload.cu
  regex/device_order.cu
  regex/device_report.cu
  regex/device_scan.cu
  regex/device_tasks.cu
  regex/device_walk.cu
  replace/replace_step.cu
  search/device_occurrences.cu
  search/device_report.cu
  search/device_scan.cu
  search/device_select.cu
  search/device_tally.cu
  search/literal_matcher.cu
  search/position_units.cu
  text/case_step.cu
  text/normal_parts.cu
  text/normal_step.cu
  text/rearrange.cu
  text/spacing.cu
  transform/base64.cu
  transform/byte_map.cu
  transform/hex.cu
  transform/percent.cu)

# The same sources as plain C++, with kernels as loops: see device/portable.h. Tests run them on an
# emulated device, and a build without CUDA links them in place of stubs.
set(emulated_sources)
foreach(source IN LISTS device_sources)
  set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/emulated/${source}.cc)
  file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include \"kernels/${source}\"  // NOLINT\n")
  list(APPEND emulated_sources ${wrapper})
endforeach()
add_library(warpstring_kernels_emulated STATIC EXCLUDE_FROM_ALL ${emulated_sources})
target_link_libraries(warpstring_kernels_emulated PUBLIC warpstring_kernels_host)

if(WARPSTRING_HAS_CUDA)
  add_library(warpstring_kernels STATIC ${device_sources} device/small_copy.cu)
  target_link_libraries(warpstring_kernels PUBLIC warpstring_kernels_host CUDA::cudart_static)
  target_compile_options(warpstring_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
else()
  add_library(warpstring_kernels ALIAS warpstring_kernels_emulated)
endif()
