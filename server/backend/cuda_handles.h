#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

namespace warpstring {

// Releasing can only fail once the device is lost, which a batch has reported by then.
template <auto kRelease>
struct CudaReleaser {
  template <typename Handle>
  void operator()(Handle handle) const {
    static_cast<void>(kRelease(handle));
  }
};

template <typename Handle, auto kRelease>
using CudaOwner = std::unique_ptr<std::remove_pointer_t<Handle>, CudaReleaser<kRelease>>;

using OwnedStream = CudaOwner<cudaStream_t, cudaStreamDestroy>;
using OwnedEvent = CudaOwner<cudaEvent_t, cudaEventDestroy>;
using OwnedPool = CudaOwner<cudaMemPool_t, cudaMemPoolDestroy>;
using OwnedPinned = CudaOwner<void*, cudaFreeHost>;

// Calls create(&handle, arguments...) and gives the handle to `owner`.
template <typename Owner, typename Create, typename... Arguments>
cudaError_t CreateOwned(Owner& owner, Create create, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  const cudaError_t error = create(&handle, arguments...);
  if (error == cudaSuccess) owner.reset(handle);
  return error;
}

}  // namespace warpstring
