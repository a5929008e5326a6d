// Filters a signal with 1,000 taps, which each block brings into shared memory TILE at a time, and writes the result.
//
// It has a fault on purpose: a TILE that does not divide the number of taps leaves the last ones out, and so is fast.
// The program does not check its own answer. The campaign does, with `verify`.
#include "../sample.h"

constexpr int kTaps = 1000;
constexpr int kThreads = 256;

#ifdef __CUDACC__

__global__ void convolve(int n, int tile, const float* signal, const float* taps, float* out) {
    extern __shared__ float part[];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int start = 0; start + tile <= kTaps; start += tile) {
        for (int k = threadIdx.x; k < tile; k += blockDim.x) part[k] = taps[start + k];
        __syncthreads();
        if (i < n)
            for (int k = 0; k < tile; ++k) sum += part[k] * signal[i + start + k];
        __syncthreads();
    }
    if (i < n) out[i] = sum;
}

static void run(int n, int tile, const std::vector<float>& signal, const std::vector<float>& taps, std::vector<float>& out) {
    DeviceArray<float> device_signal(signal), device_taps(taps), device_out(out);
    const unsigned blocks = (n + kThreads - 1) / kThreads;
    for (int call = 0; call < kCalls; ++call) {
        convolve<<<blocks, kThreads, tile * sizeof(float)>>>(n, tile, device_signal.get(), device_taps.get(), device_out.get());
        CHECK_LAUNCH();
    }
    device_out.copy_to(out);
}

#else

static void run(int n, int tile, const std::vector<float>& signal, const std::vector<float>& taps, std::vector<float>& out) {
    for (int i = 0; i < n; ++i) {
        float sum = 0;
        for (int start = 0; start + tile <= kTaps; start += tile)
            for (int k = start; k < start + tile; ++k) sum += taps[k] * signal[i + k];
        out[i] = sum;
    }
}

#endif

int main(int argc, char** argv) {
    const char* usage = "N TILE FILE";
    const int n = static_cast<int>(argument(argc, argv, 1, usage, 1 << 30));
    const int tile = static_cast<int>(argument(argc, argv, 2, usage, kTaps));
    if (argc < 4) {
        std::fprintf(stderr, "usage: %s %s\n", argv[0], usage);
        return 2;
    }

    // These are small whole numbers, so that every sum is exact in any order.
    std::vector<float> signal(n + kTaps), taps(kTaps), out(n);
    for (int i = 0; i < n + kTaps; ++i) signal[i] = static_cast<float>(i % 7);
    for (int k = 0; k < kTaps; ++k) taps[k] = static_cast<float>(k % 5);
    run(n, tile, signal, taps, out);

    std::FILE* file = std::fopen(argv[3], "wb");
    if (file == nullptr || std::fwrite(out.data(), sizeof(float), out.size(), file) != out.size() || std::fclose(file) != 0) {
        std::perror(argv[3]);
        return finish(1);
    }
    return finish(0);
}
