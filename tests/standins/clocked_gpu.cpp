// A stand-in for the CUDA driver, with two GPUs and a clock that only its own functions advance, so that times are exact.
// It includes cuda.h, so each function here has the real one's signature and exported name.
//
// A test plays a framework with `use_gpu` and `launch`. Each launch costs the host 30 us. A kernel is cold until it has
// run once since its cache was written over, and a memset takes 200 us. Streams do not wait for each other, as
// non-blocking ones do not. Each kernel prints the line that the stand-in profilers read.
//
// STANDIN_FULL_GPU makes every allocation fail, and STANDIN_ONE_GPU hides the second GPU.
// With -DOLD_DRIVER it lacks the functions that follow a whole context.
#include <cuda.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

using Nanoseconds = int64_t;

static const Nanoseconds LAUNCH_COST = 30'000;
static const Nanoseconds MEMSET_COST = 200'000;
static const int GPU_COUNT = 2;
static const size_t L2_BYTES = 4 << 20;
static const int DEFAULT_STREAM = 0;

struct CUctx_st {
    bool is_active = false;
    bool is_warm = false;
    Nanoseconds barrier = 0;  // no work starts before this
    std::map<int, Nanoseconds> ends;  // of each stream's work

    Nanoseconds end_of_all_work() const {
        Nanoseconds end = 0;
        for (auto [stream, end_of_stream] : ends) {
            end = std::max(end, end_of_stream);
        }
        return end;
    }
};

struct CUevent_st {
    CUcontext context;
    bool has_timing;
    Nanoseconds time;
};

static CUctx_st contexts[GPU_COUNT];
static thread_local std::vector<CUcontext> stack;
static Nanoseconds now;
static int live_objects;

static CUcontext current() { return stack.empty() ? nullptr : stack.back(); }

// Queue work, and return when it ends.
static Nanoseconds queue(CUcontext context, int stream, Nanoseconds length) {
    Nanoseconds start = std::max({now, context->barrier, context->ends[stream]});
    return context->ends[stream] = start + length;
}

extern "C" {

void use_gpu(int device) {
    contexts[device].is_active = true;
    stack = {&contexts[device]};
}

void launch(const char* name, int cold, int warm, int stream) {
    now += LAUNCH_COST;
    int length = current()->is_warm ? warm : cold;
    current()->is_warm = true;
    queue(current(), stream, length);
    printf("KERNEL %s %d\n", name, length);
}

// Return how many buffers, events and holds on a context have not been given back.
int leaks() { return live_objects; }

int is_busy(int device) { return contexts[device].end_of_all_work() > now; }

CUresult cuDeviceGetCount(int* count) {
    *count = getenv("STANDIN_ONE_GPU") ? 1 : GPU_COUNT;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
    *value = L2_BYTES;
    return attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned*, int* active) {
    *active = contexts[device].is_active;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    *context = &contexts[device];
    live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    *context = current();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
    *device = current() - contexts;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    stack.push_back(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
    *context = current();
    stack.pop_back();
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
    if (!current()) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    now = std::max(now, current()->end_of_all_work());
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t) {
    if (getenv("STANDIN_FULL_GPU")) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address = reinterpret_cast<CUdeviceptr>(current());  // which needs all 64 bits
    live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr) {
    live_objects--;
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char, size_t bytes, CUstream) {
    if (address != reinterpret_cast<CUdeviceptr>(current())) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    current()->is_warm &= bytes < L2_BYTES;
    queue(current(), DEFAULT_STREAM, MEMSET_COST);
    return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void* argument) {
    if (reinterpret_cast<void*>(function) != reinterpret_cast<void*>(usleep)) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    queue(current(), DEFAULT_STREAM, 1000 * reinterpret_cast<intptr_t>(argument));
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    *event = new CUevent_st{current(), !(flags & CU_EVENT_DISABLE_TIMING), 0};
    live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    delete event;
    live_objects--;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream) {
    event->time = queue(current(), DEFAULT_STREAM, 0);
    return event->context == current() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamWaitEvent(CUstream, CUevent event, unsigned) {
    Nanoseconds& end = current()->ends[DEFAULT_STREAM];
    end = std::max(end, event->time);
    return CUDA_SUCCESS;
}

#ifndef OLD_DRIVER
CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
    event->time = context->end_of_all_work();
    return event->context == context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuCtxWaitEvent(CUcontext context, CUevent event) {
    context->barrier = event->time;
    return CUDA_SUCCESS;
}
#endif

// cuda.h gives these two a suffix, but the driver also exports them under their first names.
#undef cuDevicePrimaryCtxRelease
#undef cuEventElapsedTime

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
    live_objects--;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    if (!start->has_timing || !end->has_timing || start->context != end->context) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    *milliseconds = (end->time - start->time) / 1e6;
    return end->time <= now ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

}
