/* CUDA and HIP under one spelling: GPU(Malloc) is cudaMalloc or hipMalloc. */
#pragma once

#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#define gpu_host_alloc(pointer, bytes) hipHostMalloc(pointer, bytes, hipHostMallocCoherent)
#define GPU_OUT_OF_MEMORY hipErrorOutOfMemory
typedef hipDeviceProp_t gpu_properties;
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#define gpu_host_alloc(pointer, bytes) cudaHostAlloc(pointer, bytes, cudaHostAllocMapped)
#define GPU_OUT_OF_MEMORY cudaErrorMemoryAllocation
typedef cudaDeviceProp gpu_properties;
#endif
