/* The host functions of HIP that run on the CPU: a subset, enough for communication libraries. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include <array>

#include "hip_version.h"

#ifndef __HIP__
#define __host__
#define __device__
#endif

enum hipError_t {
    hipSuccess = 0,
    hipErrorInvalidValue = 1,
    hipErrorOutOfMemory = 2,
    hipErrorInvalidConfiguration = 9,
    hipErrorInvalidSymbol = 13,
    hipErrorInvalidDeviceFunction = 98,
    hipErrorInvalidDevice = 101,
    hipErrorInvalidHandle = 400,
    hipErrorNotReady = 600,
    hipErrorLaunchOutOfResources = 701,
    hipErrorNotSupported = 801,
    hipErrorStreamCaptureUnsupported = 900,
    hipErrorStreamCaptureInvalidated = 901,
    hipErrorStreamCaptureUnjoined = 904,
};

enum hipMemcpyKind {
    hipMemcpyHostToHost,
    hipMemcpyHostToDevice,
    hipMemcpyDeviceToHost,
    hipMemcpyDeviceToDevice,
    hipMemcpyDefault,
};

enum hipDeviceAttribute_t {
    hipDeviceAttributeHdpMemFlushCntl,
    hipDeviceAttributeIsLargeBar,
    hipDeviceAttributeMaxThreadsPerBlock,
    hipDeviceAttributeMultiprocessorCount,
    hipDeviceAttributeVirtualMemoryManagementSupported,
    hipDeviceAttributeWallClockRate,
    hipDeviceAttributeWarpSize,
};

enum hipLimit_t { hipLimitStackSize };
enum hipMemAllocationHandleType { hipMemHandleTypeNone, hipMemHandleTypePosixFileDescriptor };

enum hipStreamCaptureMode {
    hipStreamCaptureModeGlobal,
    hipStreamCaptureModeThreadLocal,
    hipStreamCaptureModeRelaxed,
};

enum hipStreamCaptureStatus {
    hipStreamCaptureStatusNone,
    hipStreamCaptureStatusActive,
    hipStreamCaptureStatusInvalidated,
};

#define hipDeviceMallocDefault 0x0
#define hipDeviceMallocFinegrained 0x1
#define hipDeviceMallocUncached 0x3
#define hipHostMallocDefault 0x0
#define hipHostMallocMapped 0x2
#define hipHostMallocCoherent 0x40000000
#define hipMemAttachGlobal 0x1
#define hipMemAttachHost 0x2
#define hipIpcMemLazyEnablePeerAccess 0x1
#define hipStreamDefault 0x0
#define hipStreamNonBlocking 0x1
#define hipEventDefault 0x0
#define hipEventDisableTiming 0x2
#define hipStreamPerThread ((hipStream_t)2)
#define HIP_SYMBOL(name) name

struct dim3 {
    uint32_t x, y, z;
    constexpr __host__ __device__ dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1)
        : x(x), y(y), z(z)
    {
    }
};

struct hipDeviceProp_t {
    char name[256];
    char gcnArchName[256];
    size_t totalGlobalMem;
    size_t sharedMemPerBlock;
    int warpSize;
    int maxThreadsPerBlock;
    int multiProcessorCount;
    int maxThreadsPerMultiProcessor;
    int clockRate;
};

struct hipIpcMemHandle_t {
    char reserved[64];
};

typedef void *hipDeviceptr_t;
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
typedef struct ihipModule_t *hipModule_t;
typedef struct ihipModuleSymbol_t *hipFunction_t;
typedef struct ihipGraph *hipGraph_t;
typedef struct hipGraphExec *hipGraphExec_t;
typedef struct hipGraphNode *hipGraphNode_t;
typedef struct ihipMemGenericAllocationHandle *hipMemGenericAllocationHandle_t;

extern "C" {
hipError_t hipGetDeviceCount(int *count);
hipError_t hipGetDevice(int *device);
hipError_t hipSetDevice(int device);
hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device);
hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device);
hipError_t hipDeviceSetLimit(hipLimit_t limit, size_t value);
hipError_t hipDeviceSynchronize();
hipError_t hipGetLastError();
const char *hipGetErrorString(hipError_t error);

hipError_t hipMalloc(void **pointer, size_t bytes);
hipError_t hipExtMallocWithFlags(void **pointer, size_t bytes, unsigned flags);
hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned flags = hipHostMallocDefault);
hipError_t hipMallocManaged(void **pointer, size_t bytes, unsigned flags = hipMemAttachGlobal);
hipError_t hipFree(void *pointer);
hipError_t hipHostFree(void *pointer);
hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t *handle, void *pointer);
hipError_t hipIpcOpenMemHandle(void **pointer, hipIpcMemHandle_t handle, unsigned flags);
hipError_t hipIpcCloseMemHandle(void *pointer);

hipError_t hipMemcpy(void *dest, const void *source, size_t bytes, hipMemcpyKind kind);
hipError_t hipMemcpyAsync(void *dest, const void *source, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream = nullptr);
hipError_t hipMemset(void *dest, int value, size_t bytes);
hipError_t hipMemsetAsync(void *dest, int value, size_t bytes, hipStream_t stream = nullptr);
hipError_t hipGetSymbolAddress(void **address, const void *symbol);
hipError_t hipMemcpyToSymbol(const void *symbol, const void *source, size_t bytes, size_t offset = 0,
                             hipMemcpyKind kind = hipMemcpyHostToDevice);
hipError_t hipMemcpyFromSymbol(void *dest, const void *symbol, size_t bytes, size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost);

hipError_t hipStreamCreate(hipStream_t *stream);
hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags);
hipError_t hipStreamDestroy(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamQuery(hipStream_t stream);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags = 0);

hipError_t hipEventCreate(hipEvent_t *event);
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream = nullptr);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventQuery(hipEvent_t event);
hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop);

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode);
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph);
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status);
hipError_t hipGraphInstantiate(hipGraphExec_t *instance, hipGraph_t graph, hipGraphNode_t *faulty,
                               char *log, size_t log_bytes);
hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream);
hipError_t hipGraphDestroy(hipGraph_t graph);
hipError_t hipGraphExecDestroy(hipGraphExec_t instance);

hipError_t hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                           size_t shared_bytes = 0, hipStream_t stream = nullptr);
hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes = 0,
                                      hipStream_t stream = nullptr);
hipError_t __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                     hipStream_t *stream);
hipError_t hipcpu_full_occupancy(int *workgroups, int *threads, int most_threads);
int hipcpu_set_target(const char *arch, int wave_size);
}

#ifdef __HIP__
[[maybe_unused]] static const int hipcpu_target = hipcpu_set_target(HIPCPU_ARCH, HIPCPU_WAVE_SIZE);
#endif

/* GPU binaries cannot be loaded. A program that tries compiles, and is told. */
#define HIPCPU_NOT_SUPPORTED(name)                                                                 \
    template <typename... Arguments> hipError_t name(Arguments...) { return hipErrorNotSupported; }
HIPCPU_NOT_SUPPORTED(hipModuleLoadData)
HIPCPU_NOT_SUPPORTED(hipModuleUnload)
HIPCPU_NOT_SUPPORTED(hipModuleGetFunction)
HIPCPU_NOT_SUPPORTED(hipModuleGetGlobal)
HIPCPU_NOT_SUPPORTED(hipModuleLaunchKernel)
#undef HIPCPU_NOT_SUPPORTED

/* The typed forms that HIP offers to C++. */

template <typename T> hipError_t hipMalloc(T **pointer, size_t bytes)
{
    return hipMalloc((void **)pointer, bytes);
}

template <typename T>
hipError_t hipHostMalloc(T **pointer, size_t bytes, unsigned flags = hipHostMallocDefault)
{
    return hipHostMalloc((void **)pointer, bytes, flags);
}

template <typename T>
hipError_t hipMallocManaged(T **pointer, size_t bytes, unsigned flags = hipMemAttachGlobal)
{
    return hipMallocManaged((void **)pointer, bytes, flags);
}

template <typename T> hipError_t hipGetSymbolAddress(void **address, const T &symbol)
{
    return hipGetSymbolAddress(address, (const void *)&symbol);
}

template <typename T>
hipError_t hipMemcpyToSymbol(const T &symbol, const void *source, size_t bytes, size_t offset = 0,
                             hipMemcpyKind kind = hipMemcpyHostToDevice)
{
    return hipMemcpyToSymbol((const void *)&symbol, source, bytes, offset, kind);
}

template <typename T>
hipError_t hipMemcpyFromSymbol(void *dest, const T &symbol, size_t bytes, size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost)
{
    return hipMemcpyFromSymbol(dest, (const void *)&symbol, bytes, offset, kind);
}

template <typename Kernel>
hipError_t hipOccupancyMaxPotentialBlockSize(int *workgroups, int *threads, Kernel, size_t = 0,
                                             int most_threads = 0)
{
    return hipcpu_full_occupancy(workgroups, threads, most_threads);
}

template <typename Kernel>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *workgroups, Kernel, int, size_t)
{
    *workgroups = 1;
    return hipSuccess;
}
