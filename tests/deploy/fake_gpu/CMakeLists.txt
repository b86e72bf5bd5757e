# The server with a stand-in for the GPU, which tests/deploy/test_monitoring*.py starts.
add_executable(fake_gpu_server main.cc)
target_link_libraries(fake_gpu_server PRIVATE warpstring_app)
# In a folder of its own, as scripts/bundle packs every program directly in bin/.
set_target_properties(fake_gpu_server PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/deploy)
