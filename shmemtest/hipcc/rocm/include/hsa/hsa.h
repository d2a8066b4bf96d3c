/* HSA, the layer beneath HIP. It starts, and reports that there are no agents. */
#pragma once
#include <stdint.h>

enum hsa_status_t { HSA_STATUS_SUCCESS = 0, HSA_STATUS_INFO_BREAK = 1, HSA_STATUS_ERROR = 0x1000 };
enum hsa_device_type_t { HSA_DEVICE_TYPE_CPU, HSA_DEVICE_TYPE_GPU };
enum hsa_agent_info_t { HSA_AGENT_INFO_DEVICE = 17 };

struct hsa_agent_t {
    uint64_t handle;
};

inline hsa_status_t hsa_init() { return HSA_STATUS_SUCCESS; }
inline hsa_status_t hsa_shut_down() { return HSA_STATUS_SUCCESS; }

inline hsa_status_t hsa_iterate_agents(hsa_status_t (*)(hsa_agent_t, void *), void *)
{
    return HSA_STATUS_SUCCESS;
}

inline hsa_status_t hsa_agent_get_info(hsa_agent_t, hsa_agent_info_t, void *)
{
    return HSA_STATUS_ERROR;
}
