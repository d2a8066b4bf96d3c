/* What the emulated devices say of themselves, and errors. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "runtime.h"

using namespace hipcpu;

static const char *target_arch;
static int target_wave_size;
static std::atomic<int> chosen_device;
static thread_local hipError_t last_error;

void hipcpu::fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("HIP on the CPU: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    abort();
}

int64_t hipcpu::now_ns()
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

hipError_t hipcpu::failure(hipError_t error) { return last_error = error; }
int hipcpu::wave_size() { return target_wave_size; }
int hipcpu::current_device() { return chosen_device; }
size_t hipcpu::memory_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

/* Each unit calls it at start-up, so the device is the GPU that the program was compiled for. */
extern "C" int hipcpu_set_target(const char *arch, int wave_size)
{
    if (target_arch && wave_size != target_wave_size)
        fatal("parts of this program were compiled for %s, with waves of %d, and others for %s, "
              "with waves of %d", target_arch, target_wave_size, arch, wave_size);
    target_arch = arch;
    target_wave_size = wave_size;
    return 0;
}

hipError_t hipGetDeviceCount(int *count)
{
    *count = DEVICES;
    return hipSuccess;
}

hipError_t hipGetDevice(int *device)
{
    *device = chosen_device;
    return hipSuccess;
}

hipError_t hipSetDevice(int device)
{
    if (device < 0 || device >= DEVICES)
        return failure(hipErrorInvalidDevice);
    chosen_device = device;
    return hipSuccess;
}

/* A lane's stack is always larger than a GPU's can be. */
hipError_t hipDeviceSetLimit(hipLimit_t, size_t) { return hipSuccess; }

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device)
{
    if (device < 0 || device >= DEVICES || !target_arch)
        return failure(hipErrorInvalidDevice);
    *properties = {};
    snprintf(properties->name, sizeof properties->name, "%s emulated on the CPU", target_arch);
    snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", target_arch);
    properties->totalGlobalMem = memory_bytes();
    properties->sharedMemPerBlock = MAX_SHARED_BYTES;
    properties->warpSize = target_wave_size;
    properties->maxThreadsPerBlock = MAX_THREADS;
    properties->multiProcessorCount = PROCESSORS;
    properties->maxThreadsPerMultiProcessor = MAX_THREADS;
    properties->clockRate = CLOCK_KHZ;
    return hipSuccess;
}

static int attribute_value(hipDeviceAttribute_t attribute)
{
    switch (attribute) {
    case hipDeviceAttributeMultiprocessorCount: return PROCESSORS;
    case hipDeviceAttributeMaxThreadsPerBlock: return MAX_THREADS;
    case hipDeviceAttributeWarpSize: return target_wave_size;
    case hipDeviceAttributeWallClockRate: return CLOCK_KHZ;
    case hipDeviceAttributeIsLargeBar: return 1; /* the host can address device memory */
    case hipDeviceAttributeHdpMemFlushCntl:
    case hipDeviceAttributeVirtualMemoryManagementSupported: return 0;
    }
    return 0;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device)
{
    if (device < 0 || device >= DEVICES)
        return failure(hipErrorInvalidDevice);
    *value = attribute_value(attribute);
    return hipSuccess;
}

hipError_t hipcpu_full_occupancy(int *workgroups, int *threads, int most_threads)
{
    *workgroups = PROCESSORS;
    *threads = most_threads > 0 && most_threads < MAX_THREADS ? most_threads : MAX_THREADS;
    return hipSuccess;
}

hipError_t hipGetLastError()
{
    const hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

const char *hipGetErrorString(hipError_t error)
{
    switch (error) {
    case hipSuccess: return "no error";
    case hipErrorInvalidValue: return "invalid argument";
    case hipErrorOutOfMemory: return "out of memory";
    case hipErrorInvalidConfiguration: return "invalid configuration argument";
    case hipErrorInvalidSymbol: return "invalid device symbol";
    case hipErrorInvalidDeviceFunction: return "invalid device function";
    case hipErrorInvalidDevice: return "invalid device ordinal";
    case hipErrorInvalidHandle: return "invalid resource handle";
    case hipErrorNotReady: return "device not ready";
    case hipErrorLaunchOutOfResources: return "too many resources requested for launch";
    case hipErrorNotSupported: return "not supported by HIP on the CPU";
    case hipErrorStreamCaptureUnsupported: return "not permitted while the stream is captured";
    case hipErrorStreamCaptureInvalidated: return "an earlier error has spoilt the capture";
    case hipErrorStreamCaptureUnjoined: return "the capture has work that was not joined";
    }
    return "unknown error";
}
