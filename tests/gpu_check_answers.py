"""This part of `make gpu-check` has `verify` and the real sanitizer catch kernels that are wrong."""

import sweeper

# With fault 1 it writes past its array. With fault 2 it reads shared memory with no barrier before that.
FAULTY = """#include <cstdlib>
__global__ void fold(int* out, int fault) {
    __shared__ int part[256];
    part[threadIdx.x] = threadIdx.x; if (fault != 2) __syncthreads();
    const int value = part[255 - threadIdx.x];
    out[threadIdx.x + (fault == 1)] = value;
}
int main(int, char** argv) {
    int* out = nullptr;
    cudaMalloc(&out, 256 * sizeof(int));
    fold<<<1, 256>>>(out, std::atoi(argv[1]));
    return cudaDeviceSynchronize() != cudaSuccess;
}
"""
TOOLS = ["memcheck", "racecheck"]


def check_answers(folder, check):
    store = folder / "convolution"
    table = sweeper.run("convolution", [f"sanitize={','.join(TOOLS)}", "passes=[summary]"], out=store)
    check(list(table.query("status != 'ok'")["tile"]) == [512], "verify finds the tile that skips work, and no other")
    passed = [winner["passed"] for winner in sweeper.best(store)]
    check(passed == ["verify,memcheck,racecheck"], f"the winner passes the sanitizer {passed}")

    (folder / "fold.cu").write_text(FAULTY)
    campaign = {
        "root": folder,
        "build": "nvcc -lineinfo -arch={arch} fold.cu -o {binary}",
        "command": "{binary} {fault}",
        "params": {"fault": [1, 2]},
        "per": ["fault"],
        "profiler": "none",
        "sanitize": TOOLS,
    }
    messages = sweeper.run(campaign, out=folder / "faulty")["message"].fillna("")
    for tool, message in zip(TOOLS, messages, strict=True):
        check(message.startswith(tool) and "in fold at fold.cu:" in message, f"{tool} finds its fault: {message}")
