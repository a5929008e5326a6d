// A stand-in for the CUDA driver. STANDIN_CUDA has a digit for each GPU, in CUDA's order, which fills its UUID.
// Waiting for a context prints its GPU's number. The GPUs that have a context are those whose digit is not 0.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

static const char* gpus() { return getenv("STANDIN_CUDA"); }
static intptr_t current, previous;

extern "C" {
int cuInit(unsigned) { return 0; }
int cuDeviceGetCount(int* count) { return *count = strlen(gpus()), 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetUuid(char* uuid, int device) { return memset(uuid, (gpus()[device] - '0') * 0x11, 16), 0; }
int cuDeviceGetName(char* name, int, int) { return strcpy(name, "Orin"), 0; }
int cuDeviceGetAttribute(int* value, int which, int) { return *value = which == 75 ? 8 : which == 76 ? 7 : 16, 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned*, int* active) { return *active = gpus()[device] != '0', 0; }
int cuDevicePrimaryCtxRetain(intptr_t* context, int device) { return *context = device, 0; }
int cuDevicePrimaryCtxRelease(int) { return 0; }
int cuCtxPushCurrent_v2(intptr_t context) { return previous = current, current = context, 0; }
int cuCtxPopCurrent_v2(intptr_t*) { return current = previous, 0; }
int cuCtxSynchronize() { return printf("waited for %d\n", (int)current), 0; }
}
