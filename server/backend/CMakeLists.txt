add_library(warpstring_cpu_backend STATIC cpu_backend.cc turns.cc)
target_link_libraries(warpstring_cpu_backend PUBLIC warpstring_core absl::time)

if(WARPSTRING_HAS_CUDA)
  add_library(warpstring_backend STATIC
    cuda_backend.cc cuda_lane.cc device_memory.cc stream_signal.cc table_cache.cc)
else()
  add_library(warpstring_backend STATIC no_cuda_backend.cc)
endif()
target_link_libraries(warpstring_backend PUBLIC warpstring_cpu_backend warpstring_kernels)
