// Reads cases from stdin, and prints what NVIDIA's cuda_occupancy.h gives as the blocks per SM for each, and its limits.
#include <cstdio>

#include "cuda_occupancy.h"

int main() {
    cudaOccDeviceProp gpu;
    cudaOccFuncAttributes kernel;
    cudaOccDeviceState state;
    int threads;
    size_t shared;
    while (std::scanf("%d %d %d %d %d %zu %zu %zu %d %d %zu", &gpu.computeMajor, &gpu.computeMinor,
                      &gpu.maxThreadsPerMultiprocessor, &gpu.regsPerMultiprocessor, &gpu.regsPerBlock,
                      &gpu.sharedMemPerMultiprocessor, &gpu.sharedMemPerBlockOptin, &gpu.reservedSharedMemPerBlock,
                      &threads, &kernel.numRegs, &shared) == 11) {
        gpu.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
        gpu.warpSize = 32;
        gpu.sharedMemPerBlock = 48 * 1024;
        gpu.numSms = 1;
        kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
        kernel.maxDynamicSharedSizeBytes = gpu.sharedMemPerBlockOptin;
        kernel.numBlockBarriers = 1;
        cudaOccResult result;
        const cudaOccError error = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, threads, shared);
        std::printf("%d %u\n", error == CUDA_OCC_SUCCESS ? result.activeBlocksPerMultiprocessor : -error,
                    result.limitingFactors & 0xf);
    }
}
