/* HIP on the CPU: the host's functions, and the language of kernels. */
#pragma once
#include "hip_runtime_api.h"

/* AMD's header brings these in, and programs rely on it. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <new>
#include <string>
#include <thread>

#include "amd_detail/amd_device_functions.h"

#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, shared_bytes, stream, ...)                         \
    kernel<<<grid, block, shared_bytes, stream>>>(__VA_ARGS__)
