// A stand-in for the CUDA driver. STANDIN_CUDA has a digit for each GPU, in CUDA's order, which fills its UUID.
// Waiting for a context prints its GPU's number. The GPUs that have a context are those whose digit is not 0.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

static const int SUCCESS = 0;
static const int UUID_BYTES = 16;

// These are the driver's numbers for two of a device's attributes.
static const int COMPUTE_CAPABILITY_MAJOR = 75;
static const int COMPUTE_CAPABILITY_MINOR = 76;

// A context is just the number of its GPU, and the stack of contexts is two deep.
static intptr_t current_context;
static intptr_t previous_context;

static const char* gpu_digits() { return getenv("STANDIN_CUDA"); }

extern "C" {

int cuInit(unsigned) { return SUCCESS; }

int cuDeviceGetCount(int* count) {
    *count = strlen(gpu_digits());
    return SUCCESS;
}

int cuDeviceGet(int* device, int ordinal) {
    *device = ordinal;
    return SUCCESS;
}

int cuDeviceGetUuid(char* uuid, int device) {
    int digit = gpu_digits()[device] - '0';
    memset(uuid, digit * 0x11, UUID_BYTES);  // the digit is both halves of each byte
    return SUCCESS;
}

int cuDeviceGetName(char* name, int, int) {
    strcpy(name, "Orin");
    return SUCCESS;
}

// The compute capability is 8.7, and every other attribute is 16.
int cuDeviceGetAttribute(int* value, int attribute, int) {
    if (attribute == COMPUTE_CAPABILITY_MAJOR) {
        *value = 8;
    } else if (attribute == COMPUTE_CAPABILITY_MINOR) {
        *value = 7;
    } else {
        *value = 16;
    }
    return SUCCESS;
}

int cuDevicePrimaryCtxGetState(int device, unsigned*, int* active) {
    *active = gpu_digits()[device] != '0';
    return SUCCESS;
}

int cuDevicePrimaryCtxRetain(intptr_t* context, int device) {
    *context = device;
    return SUCCESS;
}

int cuDevicePrimaryCtxRelease(int) { return SUCCESS; }

int cuCtxPushCurrent_v2(intptr_t context) {
    previous_context = current_context;
    current_context = context;
    return SUCCESS;
}

int cuCtxPopCurrent_v2(intptr_t*) {
    current_context = previous_context;
    return SUCCESS;
}

int cuCtxSynchronize() {
    printf("waited for %d\n", (int)current_context);
    return SUCCESS;
}

}
