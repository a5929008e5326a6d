// A stand-in for the CUDA driver. STANDIN_CUDA has a digit for each GPU, in CUDA's order, which fills its UUID.
#include <cstdlib>
#include <cstring>

static const char* gpus() { return getenv("STANDIN_CUDA"); }

extern "C" {
int cuInit(unsigned) { return 0; }
int cuDeviceGetCount(int* count) { return *count = strlen(gpus()), 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetUuid(char* uuid, int device) { return memset(uuid, (gpus()[device] - '0') * 0x11, 16), 0; }
int cuDeviceGetName(char* name, int, int) { return strcpy(name, "Orin"), 0; }
int cuDeviceGetAttribute(int* value, int which, int) { return *value = which == 75 ? 8 : which == 76 ? 7 : 16, 0; }
}
