/* OpenSHMEM's types and constants, under the names that generated calls use. */
#pragma once
#include <shmem.h>
#if EARLY_NAMES || defined VENDOR_NAMES
#include <shmemx.h>
#endif

#include "runner.h"

typedef uint64_t signal_t;

/* Macros: where a library lacks a name, only the calls that need it fail to build. */
#define to_cmp(cmp) COMPARISON(SHMEM, cmp)
#define to_sig_op(op) ((op) == SIG_OP_SET ? SHMEM_SIGNAL_SET : SHMEM_SIGNAL_ADD)
#define to_options(option)                                                                         \
    ((option) == OPTIONS_PRIVATE      ? SHMEM_CTX_PRIVATE                                          \
     : (option) == OPTIONS_SERIALIZED ? SHMEM_CTX_SERIALIZED                                       \
     : (option) == OPTIONS_NOSTORE    ? SHMEM_CTX_NOSTORE                                          \
                                      : 0)
#define to_hints(hint)                                                                             \
    ((hint) == HINTS_ATOMICS_REMOTE  ? SHMEM_MALLOC_ATOMICS_REMOTE                                 \
     : (hint) == HINTS_SIGNAL_REMOTE ? SHMEM_MALLOC_SIGNAL_REMOTE                                  \
                                     : 0)

#if SHMEM_MAJOR_VERSION * 10 + SHMEM_MINOR_VERSION >= 15
#define INVALID_CTX SHMEM_CTX_INVALID
#else
#define INVALID_CTX ((shmem_ctx_t)0)
#endif
#define ctx_t shmem_ctx_t
#define to_ctx(ctx)                                                                                \
    ((ctx) >= FIRST_HANDLE_ADDRESS ? *(ctx_t *)(ctx)                                               \
     : (ctx) == CTX_DEFAULT        ? SHMEM_CTX_DEFAULT                                             \
                                   : INVALID_CTX)
#define kind_of_ctx(ctx)                                                                           \
    ((ctx) == INVALID_CTX ? HANDLE_INVALID : (ctx) == SHMEM_CTX_DEFAULT ? HANDLE_DEFAULT : HANDLE_NEW)

#define team_t shmem_team_t
#define to_team(team) TO_TEAM(SHMEM, team)
#define kind_of_team(team) KIND_OF_TEAM(SHMEM, team)
#define team_config_t shmem_team_config_t
#define NUM_CONTEXTS_MASK SHMEM_TEAM_NUM_CONTEXTS

#ifdef SHMEMX_CTX_SESSION_BATCH
#define to_session(option) ((option) == SESSION_BATCH ? SHMEMX_CTX_SESSION_BATCH : 0)
#define session_config_t shmemx_ctx_session_config_t
#define TOTAL_OPS_MASK SHMEMX_CTX_SESSION_TOTAL_OPS
#else
#define to_session(option) ((option) == SESSION_BATCH ? SHMEM_CTX_SESSION_BATCH : 0)
#define session_config_t shmem_ctx_session_config_t
#define TOTAL_OPS_MASK SHMEM_CTX_SESSION_TOTAL_OPS
#endif

#define to_thread(level)                                                                           \
    ((level) == THREAD_SINGLE       ? SHMEM_THREAD_SINGLE                                          \
     : (level) == THREAD_FUNNELED   ? SHMEM_THREAD_FUNNELED                                        \
     : (level) == THREAD_SERIALIZED ? SHMEM_THREAD_SERIALIZED                                      \
                                    : SHMEM_THREAD_MULTIPLE)
