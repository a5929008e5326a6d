// Copies an array to the GPU, works on it and copies it back, in chunks that take turns on several streams.
#include <algorithm>

#include "../sample.h"

constexpr int kRounds = 256;  // so that the kernels take about as long as the copies

HOST_DEVICE inline unsigned scrambled(unsigned value) {
    for (int round = 0; round < kRounds; ++round) value = (value ^ (value >> 15)) * 2654435761u + 1u;
    return value;
}

#ifdef __CUDACC__

__global__ void scramble(size_t n, unsigned* values) {
    const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < n) values[i] = scrambled(values[i]);
}

static void run(std::vector<unsigned>& values, size_t chunk, size_t stream_count) {
    const size_t n = values.size();
    unsigned *host = nullptr, *device = nullptr;
    CHECK(cudaMallocHost(&host, n * sizeof(unsigned)));  // only a copy from pinned memory can overlap a kernel
    CHECK(cudaMalloc(&device, n * sizeof(unsigned)));
    std::copy(values.begin(), values.end(), host);
    std::vector<cudaStream_t> streams(stream_count);
    for (auto& stream : streams) CHECK(cudaStreamCreate(&stream));
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, scramble));  // loads the kernel now, and not after the first copy

    for (size_t first = 0; first < n; first += chunk) {
        const size_t count = std::min(chunk, n - first), bytes = count * sizeof(unsigned);
        const cudaStream_t stream = streams[first / chunk % stream_count];
        CHECK(cudaMemcpyAsync(device + first, host + first, bytes, cudaMemcpyHostToDevice, stream));
        scramble<<<static_cast<unsigned>((count + 255) / 256), 256, 0, stream>>>(count, device + first);
        CHECK(cudaMemcpyAsync(host + first, device + first, bytes, cudaMemcpyDeviceToHost, stream));
    }
    CHECK_LAUNCH();

    std::copy(host, host + n, values.begin());
    for (auto stream : streams) CHECK(cudaStreamDestroy(stream));
    CHECK(cudaFree(device));
    CHECK(cudaFreeHost(host));
}

#else

static void run(std::vector<unsigned>& values, size_t chunk, size_t) {
    for (size_t first = 0; first < values.size(); first += chunk)
        for (size_t i = first; i < std::min(first + chunk, values.size()); ++i) values[i] = scrambled(values[i]);
}

#endif

int main(int argc, char** argv) {
    const char* usage = "N CHUNKS STREAMS";
    const auto n = static_cast<size_t>(argument(argc, argv, 1, usage));
    const auto chunks = static_cast<size_t>(argument(argc, argv, 2, usage));
    const auto streams = static_cast<size_t>(argument(argc, argv, 3, usage, 128));

    std::vector<unsigned> values(n), expected(1021);
    for (size_t i = 0; i < n; ++i) values[i] = static_cast<unsigned>(i % expected.size());
    for (size_t i = 0; i < expected.size(); ++i) expected[i] = scrambled(static_cast<unsigned>(i));
    run(values, (n + chunks - 1) / chunks, streams);

    long long errors = 0;
    for (size_t i = 0; i < n; ++i) errors += values[i] != expected[i % expected.size()];
    return report_errors(errors);
}
