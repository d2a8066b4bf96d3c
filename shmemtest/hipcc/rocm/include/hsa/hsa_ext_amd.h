/* AMD's extensions of HSA. As there are no agents, there are no memory pools, and each call fails. */
#pragma once
#include "hsa.h"

enum hsa_amd_memory_pool_info_t { HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS = 1 };
enum hsa_amd_memory_pool_global_flag_t {
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT = 1,
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED = 2,
};

struct hsa_amd_memory_pool_t {
    uint64_t handle;
};

#define HIPCPU_NOT_SUPPORTED(name)                                                                 \
    template <typename... Arguments> hsa_status_t name(Arguments...) { return HSA_STATUS_ERROR; }
HIPCPU_NOT_SUPPORTED(hsa_amd_agent_iterate_memory_pools)
HIPCPU_NOT_SUPPORTED(hsa_amd_memory_pool_get_info)
HIPCPU_NOT_SUPPORTED(hsa_amd_memory_lock_to_pool)
HIPCPU_NOT_SUPPORTED(hsa_amd_portable_export_dmabuf)
#undef HIPCPU_NOT_SUPPORTED
