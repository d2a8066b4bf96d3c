/* ACLSHMEM's types and constants, under the names that generated calls use. */
#pragma once
#include <cstddef>
#include <cstdint>

#include <acl/acl.h>
#include <shmem.h>

#include "runner.h"

typedef int32_t signal_t;
typedef aclshmem_team_t team_t;
typedef aclshmem_team_config_t team_config_t;

/* The stream of every stream phase. */
extern aclrtStream stream;
/* Waits for every stream, among them the library's own, on which its host calls queue kernels. */
void await_device();
/* The library's wait gives no value, so this is what the signal holds just after it. */
signal_t read_signal(const signal_t *signal);

#define to_cmp(cmp) COMPARISON(ACLSHMEM, cmp)
#define to_sig_op(op) ((op) == SIG_OP_SET ? ACLSHMEM_SIGNAL_SET : ACLSHMEM_SIGNAL_ADD)

inline team_t to_team(int64_t team)
{
    if (team >= FIRST_HANDLE_ADDRESS)
        return *(team_t *)team;
    return team == TEAM_WORLD ? ACLSHMEM_TEAM_WORLD : ACLSHMEM_TEAM_INVALID;
}

inline int64_t kind_of_team(team_t team)
{
    if (team == ACLSHMEM_TEAM_INVALID)
        return HANDLE_INVALID;
    return team == ACLSHMEM_TEAM_WORLD ? HANDLE_WORLD : HANDLE_NEW;
}
