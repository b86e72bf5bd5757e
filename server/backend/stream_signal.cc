#include "server/backend/stream_signal.h"

#include <cuda.h>

namespace warpstring {
namespace {

using WriteValue = CUresult (*)(CUstream, CUdeviceptr, cuuint32_t, unsigned int);

// Looked up rather than linked, so that the program starts without a driver.
WriteValue FindWriteValue() {
  void* function = nullptr;
  if (cudaGetDriverEntryPointByVersion("cuStreamWriteValue32", &function, 12000,
                                       cudaEnableDefault) != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
  }
  return reinterpret_cast<WriteValue>(function);
}

}  // namespace

bool StreamSignal::SendAsync(cudaStream_t stream) {
  static const WriteValue write_value = FindWriteValue();
  if (write_value == nullptr) return false;
  if (word_ == nullptr) {
    if (CreateOwned(word_, cudaHostAlloc, sizeof(sent_), cudaHostAllocMapped) != cudaSuccess) {
      static_cast<void>(cudaGetLastError());
      return false;
    }
    *static_cast<uint32_t*>(word_.get()) = sent_;
  }
  return write_value(stream, reinterpret_cast<CUdeviceptr>(word_.get()), ++sent_,
                     CU_STREAM_WRITE_VALUE_DEFAULT) == CUDA_SUCCESS;
}

}  // namespace warpstring
