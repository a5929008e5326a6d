// This file starts the driver, which loads the injected library, and keeps the one context.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "internal.h"

namespace standin {
namespace {

std::atomic<const Tool*> tool;
std::atomic<pid_t> initializing_process;
std::atomic<uint32_t> context{1};
std::once_flag first_initialization;

// Like the real driver, this goes on in silence if the library cannot be loaded.
void load_injection() {
    const char* path = getenv("CUDA_INJECTION64_PATH");
    void* library = path ? dlopen(path, RTLD_NOW) : nullptr;
    void* entry_point = library ? dlsym(library, "InitializeInjection") : nullptr;
    if (entry_point) {
        reinterpret_cast<int (*)()>(entry_point)();
    }
}

}  // namespace

void attach(const Tool* new_tool) { tool = new_tool; }

const Tool* attached_tool() { return tool; }

uint32_t current_context() { return context; }

bool is_initialized() { return initializing_process == getpid(); }

bool initialize() {
    std::call_once(first_initialization, [] {
        load_injection();
        if (attached_tool()) {
            attached_tool()->initialized();
        }
        initializing_process = getpid();
    });
    return is_initialized();
}

void synchronize() {
    call_api(Api::runtime, {"cudaDeviceSynchronize_v3020", nullptr}, {"cuCtxSynchronize", nullptr}, nullptr, [](auto) {
        wait_for_work();
        return CUDA_SUCCESS;
    });
}

void reset_device() {
    cuDevicePrimaryCtxReset_v2_params parameters{};
    Function driver{"cuDevicePrimaryCtxReset_v2", &parameters};
    call_api(Api::runtime, {"cudaDeviceReset_v3020", nullptr}, driver, nullptr, [](auto) {
        wait_for_work();
        ++context;
        return CUDA_SUCCESS;
    });
}

void start_profiler(Api api) {
    Function runtime{"cudaProfilerStart_v4000", nullptr};
    call_api(api, runtime, {"cuProfilerStart", nullptr}, nullptr, [](auto) { return CUDA_SUCCESS; });
}

void stop_profiler(Api api) {
    Function runtime{"cudaProfilerStop_v4000", nullptr};
    call_api(api, runtime, {"cuProfilerStop", nullptr}, nullptr, [](auto) { return CUDA_SUCCESS; });
}

void break_tool() {
    if (attached_tool()) {
        attached_tool()->failed();
    }
}

}  // namespace standin

// These are the driver's own functions that it takes to wait for the GPU from outside a play.

CUresult cuInit(unsigned) { return standin::initialize() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED; }

CUresult cuDeviceGetCount(int* count) {
    if (!standin::is_initialized()) {
        return CUDA_ERROR_NOT_INITIALIZED;
    }
    *count = standin::DEVICE_COUNT;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned*, int* active) {
    *active = standin::is_initialized() && device == 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
    *context = reinterpret_cast<CUcontext>(uintptr_t{standin::current_context()});
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }

CUresult cuCtxPushCurrent(CUcontext) { return CUDA_SUCCESS; }

CUresult cuCtxPopCurrent(CUcontext*) { return CUDA_SUCCESS; }

CUresult cuCtxGetCurrent(CUcontext* context) {
    if (!standin::is_initialized()) {
        return CUDA_ERROR_NOT_INITIALIZED;
    }
    return cuDevicePrimaryCtxRetain(context, 0);
}

CUresult cuCtxGetDevice(CUdevice* device) {
    *device = 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
    *value = 4 << 20;
    return attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxSynchronize() {
    if (!standin::is_initialized()) {
        return CUDA_ERROR_NOT_INITIALIZED;
    }
    standin::call_api(standin::Api::driver, {}, {"cuCtxSynchronize", nullptr}, nullptr, [](auto) {
        standin::wait_for_work();
        return CUDA_SUCCESS;
    });
    return CUDA_SUCCESS;
}

// cuda.h gives the function above a suffix, but the driver also exports it under its first name.
#undef cuDevicePrimaryCtxRelease
extern "C" CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
