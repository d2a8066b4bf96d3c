/* The release of ROCm that HIP on the CPU follows. See also .info/version. */
#pragma once
#define ROCM_VERSION_MAJOR 6
#define ROCM_VERSION_MINOR 4
#define ROCM_VERSION_PATCH 0
