// This file makes the calls that copy and set memory.
#include "internal.h"

namespace standin {
namespace {

void transfer(const Work& work, Api api, Function runtime, Function driver) {
    call_api(api, runtime, driver, nullptr, [&](uint32_t correlation) {
        if (work.bytes > 0) {
            submit(work, correlation);
        }
        return CUDA_SUCCESS;
    });
}

}  // namespace

void copy_memory(const Work& copy, Api api) {
    CUstream stream = stream_handle(copy.stream);
    if (copy.kind == WorkKind::copy_peer) {
        cudaMemcpyPeerAsync_v4000_params runtime{nullptr, 1, nullptr, 0, copy.bytes, stream};
        cuMemcpyPeerAsync_params driver{0, nullptr, 0, nullptr, copy.bytes, stream};
        transfer(copy, api, {"cudaMemcpyPeerAsync_v4000", &runtime}, {"cuMemcpyPeerAsync", &driver});
        return;
    }
    cudaMemcpyAsync_v3020_params runtime{nullptr, nullptr, copy.bytes, cudaMemcpyDefault, stream};
    cuMemcpyAsync_params driver{0, 0, copy.bytes, stream};
    transfer(copy, api, {"cudaMemcpyAsync_v3020", &runtime}, {"cuMemcpyAsync", &driver});
}

void set_memory(const Work& memset, Api api) {
    CUstream stream = stream_handle(memset.stream);
    cudaMemsetAsync_v3020_params runtime{nullptr, 0, memset.bytes, stream};
    cuMemsetD8Async_params driver{0, 0, memset.bytes, stream};
    transfer(memset, api, {"cudaMemsetAsync_v3020", &runtime}, {"cuMemsetD8Async", &driver});
}

}  // namespace standin

// With these, sweeper flushes the cache. The memset takes a nanosecond for every 100 bytes.

CUresult cuMemAlloc(CUdeviceptr* address, size_t) {
    *address = 1;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr) { return CUDA_SUCCESS; }

CUresult cuMemsetD8Async(CUdeviceptr, unsigned char, size_t bytes, CUstream) {
    standin::Work memset;
    memset.kind = standin::WorkKind::memset;
    memset.bytes = bytes;
    memset.nanoseconds = bytes / 100;
    standin::set_memory(memset, standin::Api::driver);
    return CUDA_SUCCESS;
}
