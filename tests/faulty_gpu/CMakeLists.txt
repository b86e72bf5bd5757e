# The server with a GPU that fails on request, for tests/e2e/test_faults.py and tests/deploy.
add_executable(faulty_gpu_server main.cc stand_in.cc)
target_link_libraries(faulty_gpu_server PRIVATE warpstring_allocator warpstring_app)
target_compile_options(faulty_gpu_server PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
if(WARPSTRING_HAS_CUDA)
  target_sources(faulty_gpu_server PRIVATE real_gpu.cu)
  target_compile_definitions(faulty_gpu_server PRIVATE WARPSTRING_HAS_CUDA)
endif()
# In a folder of its own, as scripts/bundle packs every program directly in bin/.
set_target_properties(faulty_gpu_server PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/support)
