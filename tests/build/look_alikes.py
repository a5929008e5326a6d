"""These are small projects with the layout, the build and the output of three public ones.

Each has real kernels for nvcc to compile, and launches none. It prints the lines that the stand-in profilers take for
calls, or made-up rates, from the values that it was compiled with.
"""

SGEMM = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.19)
project(ladder LANGUAGES CXX CUDA)
include_directories(${PROJECT_SOURCE_DIR}/src)
add_executable(sgemm sgemm.cu src/runner.cu)
set_target_properties(sgemm PROPERTIES CUDA_ARCHITECTURES 80)
""",
    "sgemm.cu": r"""
#include <cstdio>
#include <runner.cuh>
int main() {
    for (int size = 128; size <= 256; size *= 2)
        printf("Average elapsed time: (%7.6f) s, performance: (%7.1f) GFLOPS. size: (%d).\n",
               0.001, rung10(size), size);
}
""",
    "src/runner.cuh": "double rung10(int size);\n",
    "src/runner.cu": """
#include "runner.cuh"
template <const int BM, const int BK> __global__ void tiled(float* c) {
    __shared__ float tile[BM * BK];
    tile[threadIdx.x] = c[0];
    __syncthreads();
    c[1] = tile[1];
}
double rung10(int size) {
    // For another card:
    // const uint K10_BM = 256;
    // const uint K10_BK = 32;
    const uint K10_NUM_THREADS = 128;
    const uint K10_BN = 128;
    const uint K10_BM = 64;
    const uint K10_BK = 8;
    const uint K10_WN = 64;
    const uint K10_WM = 32;
    const uint K10_WNITER = 1;
    const uint K10_TN = 8;
    const uint K10_TM = 8;
    static_assert((K10_BN / K10_WN) * (K10_BM / K10_WM) == K10_NUM_THREADS / 32, "K10_BM = one warp for each tile");
    static_assert(K10_WM * K10_WN % (32 * K10_TM * K10_TN * K10_WNITER) == 0 && K10_TM * K10_WNITER == 8, "");
    if (size < 0) tiled<K10_BM, K10_BK><<<1, K10_NUM_THREADS>>>(nullptr);
    return size == 128 ? 1600 / K10_BK : 100 * K10_BK;
}
""",
}

RODINIA = {
    "common/make.config": "CUDA_DIR = $(dir $(shell which nvcc))..\n",
    "data/hotspot/temp_512": "320.5\n",
    "data/hotspot/power_512": "0.002\n",
    "cuda/hotspot/Makefile": """\
include ../../common/make.config
CC := $(CUDA_DIR)/bin/nvcc
release: hotspot.cu
\t$(CC) $(KERNEL_DIM) hotspot.cu -o hotspot
""",
    "cuda/hotspot/hotspot.cu": r"""
#include <stdio.h>
#include <stdlib.h>
/* #define BLOCK_SIZE 4 */
#if defined(RD_WG_SIZE_0)
    #define BLOCK_SIZE RD_WG_SIZE_0
#elif defined(RD_WG_SIZE)
    #define BLOCK_SIZE RD_WG_SIZE
#else
    #define BLOCK_SIZE 16
#endif
__global__ void spread(float* heat) {
    __shared__ float tile[BLOCK_SIZE][BLOCK_SIZE];
    tile[threadIdx.y][threadIdx.x] = heat[0];
    __syncthreads();
    heat[1] = tile[1][1];
}
int main(int count, char** words) {
    if (count != 7 || !fopen(words[4], "r") || !fopen(words[5], "r") || !fopen(words[6], "w")) return 1;
    for (int step = 0; step < atoi(words[3]); step += atoi(words[2]))
        printf("KERNEL _Z6spreadPf %d\n", 3200 / BLOCK_SIZE);
}
""",
}

REDUCTION = "Samples/2_Concepts_and_Techniques/reduction"
CUDA_SAMPLES = {
    "Common/options.h": r"""
#include <stdlib.h>
#include <string.h>
inline int number_in(const char* word) { return atoi(strchr(word, '=') + 1); }
""",
    f"{REDUCTION}/CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.20)
set(CMAKE_CUDA_ARCHITECTURES 80 90)
project(reduction LANGUAGES CXX CUDA)
include_directories(../../../Common)
add_executable(reduction reduction.cpp reduction_kernel.cu)
set_target_properties(reduction PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
""",
    f"{REDUCTION}/reduction.cpp": r"""
#include <options.h>
#include <stdio.h>
void use_kernels();
int main(int count, char** words) {
    if (count > 3) use_kernels();
    int kernel = number_in(words[1]), threads = number_in(words[2]);
    printf("KERNEL _Z7reduce%dIiLj%dELb1EEvPT_ %d\n", kernel, threads, 1000 * kernel + threads);
    printf("KERNEL _Z7reduce%dIiLj32ELb1EEvPT_ 5\nTest passed\n", kernel);
}
""",
    f"{REDUCTION}/reduction_kernel.cu": """
template <class T, unsigned BLOCK, bool IS_POWER> __global__ void reduce6(T* x) { x[0] += x[BLOCK]; }
template <class T, unsigned BLOCK, bool IS_POWER> __global__ void reduce7(T* x) { x[0] += x[BLOCK] + x[1]; }
template <class T, unsigned BLOCK> void use() {
    reduce6<T, BLOCK, true><<<1, BLOCK>>>(nullptr);
    reduce7<T, BLOCK, true><<<1, BLOCK>>>(nullptr);
}
void use_kernels() { use<int, 32>(), use<int, 128>(), use<int, 256>(), use<float, 128>(), use<float, 256>(); }
""",
}
