/* Our stand-in for ACLSHMEM's host interface. Only the names, types and values are ACLSHMEM's, as
 * of its commit 643bfb73. It declares every host function, so that coverage can count them. The
 * stand-in library defines those that the runner calls. Like the real header, it is C++ only. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "acl/acl.h"

#define ACLSHMEM_VENDOR_MAJOR_VER 1
#define ACLSHMEM_VENDOR_MINOR_VER 1
#define ACLSHMEM_VENDOR_PATCH_VER 1
#define ACLSHMEM_MAX_IP_PORT_LEN 64
#define ACLSHMEM_MAX_LOCAL_SIZE (40UL << 30)

extern "C" {
#pragma GCC visibility push(default)

enum aclshmem_team_index_t { ACLSHMEM_TEAM_INVALID = -1, ACLSHMEM_TEAM_WORLD };
enum aclshmem_signal_op_type_t { ACLSHMEM_SIGNAL_SET, ACLSHMEM_SIGNAL_ADD };
enum aclshmem_mem_type_t { HOST_SIDE, DEVICE_SIDE };
enum aclshmem_cmp_op_type_t {
    ACLSHMEM_CMP_EQ, ACLSHMEM_CMP_NE, ACLSHMEM_CMP_GT, ACLSHMEM_CMP_GE, ACLSHMEM_CMP_LT,
    ACLSHMEM_CMP_LE
};
enum data_op_engine_type_t {
    ACLSHMEM_DATA_OP_MTE = 1, ACLSHMEM_DATA_OP_SDMA = 2, ACLSHMEM_DATA_OP_ROCE = 4,
    ACLSHMEM_DATA_OP_UDMA = 8
};
enum aclshmemx_bootstrap_t : unsigned int {
    ACLSHMEMX_INIT_WITH_DEFAULT = 1, ACLSHMEMX_INIT_WITH_MPI = 2, ACLSHMEMX_INIT_WITH_UNIQUEID = 8
};
enum aclshmem_error_code_t : int {
    ACLSHMEM_SUCCESS = 0, ACLSHMEM_INVALID_PARAM = -1, ACLSHMEM_INVALID_VALUE = -2,
    ACLSHMEM_INNER_ERROR = -4
};

typedef int aclshmem_team_t;
struct aclshmem_handle_t {
    aclshmem_team_t team_id;
};
typedef struct {
    int32_t version, num_contexts;
    uint64_t uniqueid;
    char padding[48];
} aclshmem_team_config_t;
typedef struct {
    int32_t version;
    int my_pe, n_pes;
    char internal[124];
} aclshmemx_uniqueid_t;
typedef struct {
    int version;
    data_op_engine_type_t data_op_engine_type;
    uint32_t shm_init_timeout, shm_create_timeout, control_operation_timeout;
    int32_t sockFd;
} aclshmem_init_optional_attr_t;
typedef struct aclshmemx_init_attr_t {
    int my_pe, n_pes;
    char ip_port[ACLSHMEM_MAX_IP_PORT_LEN] = {};
    uint64_t local_mem_size;
    aclshmem_init_optional_attr_t option_attr = {65560, ACLSHMEM_DATA_OP_MTE, 120, 120, 120, 0};
    void *comm_args = nullptr;
    uint64_t instance_id = 0;
} aclshmemx_init_attr_t;
struct aclshmem_instance_ctx;
struct aclshmem_prof_pe_t;
typedef int (*aclshmem_decrypt_handler)(const char *, size_t, char *, size_t &);

/* Start-up and settings */
int aclshmemx_get_uniqueid(aclshmemx_uniqueid_t *id);
int aclshmemx_set_attr_uniqueid_args(int pe, int pes, int64_t heap, aclshmemx_uniqueid_t *id,
                                     aclshmemx_init_attr_t *attributes);
int32_t aclshmemx_set_conf_store_tls(bool enable, const char *info, const uint32_t length);
int32_t aclshmemx_set_config_store_tls_key(const char *, const uint32_t, const char *,
                                           const uint32_t, const aclshmem_decrypt_handler);
int aclshmemx_init_attr(aclshmemx_bootstrap_t bootstrap, aclshmemx_init_attr_t *attributes);
int aclshmemx_init_status(void);
int aclshmem_finalize(void);
int aclshmemx_finalize(uint64_t instance);
void aclshmem_global_exit(int status);
void aclshmem_info_get_version(int *major, int *minor);
void aclshmem_info_get_name(char *name);
aclshmem_instance_ctx *aclshmemx_instance_ctx_get();
int aclshmemx_instance_ctx_set(uint64_t instance);
int aclshmemx_set_mte_config(uint64_t, uint32_t, uint32_t);
int aclshmemx_set_sdma_config(uint64_t, uint32_t, uint32_t);
int aclshmemx_set_rdma_config(uint64_t, uint32_t, uint32_t);
int aclshmemx_set_udma_config(uint64_t, uint32_t, uint32_t);
int32_t aclshmemx_set_extern_logger(void (*logger)(int, const char *));
int32_t aclshmemx_set_log_level(int level);
void aclshmemx_show_prof();
void aclshmemx_get_prof(aclshmem_prof_pe_t **profiles, bool verbose);
uint64_t util_get_ffts_config(void);

/* The heap */
void *aclshmem_malloc(size_t bytes);
void *aclshmem_calloc(size_t count, size_t size);
void *aclshmem_align(size_t alignment, size_t bytes);
void aclshmem_free(void *block);
void *aclshmem_ptr(void *address, int pe);
void *aclshmemx_malloc(size_t bytes, aclshmem_mem_type_t side = DEVICE_SIDE);
void *aclshmemx_calloc(size_t count, size_t size, aclshmem_mem_type_t side = DEVICE_SIDE);
void *aclshmemx_align(size_t alignment, size_t bytes, aclshmem_mem_type_t side = DEVICE_SIDE);
void aclshmemx_free(void *block, aclshmem_mem_type_t side = DEVICE_SIDE);
void *aclshmemx_get_heap_base(aclshmem_mem_type_t side = DEVICE_SIDE);

/* Teams */
int aclshmem_my_pe(void);
int aclshmem_n_pes(void);
int aclshmem_team_my_pe(aclshmem_team_t team);
int aclshmem_team_n_pes(aclshmem_team_t team);
int aclshmem_team_translate_pe(aclshmem_team_t from, int rank, aclshmem_team_t to);
int aclshmem_team_split_strided(aclshmem_team_t parent, int start, int stride, int size,
                                aclshmem_team_t *team);
int aclshmem_team_split_2d(aclshmem_team_t parent, int width, aclshmem_team_t *row,
                           aclshmem_team_t *column);
int aclshmem_team_get_config(aclshmem_team_t team, aclshmem_team_config_t *config);
void aclshmem_team_destroy(aclshmem_team_t team);

/* Ordering */
void aclshmem_barrier(aclshmem_team_t team);
void aclshmem_barrier_all(void);
void aclshmem_sync(aclshmem_team_t team);
void aclshmem_sync_all(void);
void aclshmemx_barrier_on_stream(aclshmem_team_t team, aclrtStream stream);
void aclshmemx_barrier_all_on_stream(aclrtStream stream);
void aclshmemx_quiet_on_stream(aclrtStream stream);
void aclshmemx_handle_wait(aclshmem_handle_t handle, aclrtStream stream);

/* Bytes and signals. No source is const, and a signal's pointer has three types in all. */
void aclshmem_putmem(void *dest, void *source, size_t bytes, int32_t pe);
void aclshmem_getmem(void *dest, void *source, size_t bytes, int32_t pe);
void aclshmem_putmem_nbi(void *dest, void *source, size_t bytes, int32_t pe);
void aclshmem_getmem_nbi(void *dest, void *source, size_t bytes, int32_t pe);
void aclshmemx_putmem_on_stream(void *dest, void *source, size_t bytes, int32_t pe, aclrtStream);
void aclshmemx_getmem_on_stream(void *dest, void *source, size_t bytes, int32_t pe, aclrtStream);
void aclshmemx_putmem_signal(void *, void *, size_t, void *signal, int32_t, int op, int pe);
void aclshmemx_putmem_signal_nbi(void *, void *, size_t, void *signal, int32_t, int op, int pe);
void aclshmemx_signal_op_on_stream(int32_t *signal, int32_t value, int op, int pe, aclrtStream);
void aclshmem_signal_wait_until(int32_t *signal, int cmp, int32_t value);
void aclshmemx_signal_wait_until_on_stream(int32_t *signal, int cmp, int32_t value, aclrtStream);

#define STAND_IN_SIZED(BITS)                                                                       \
    void aclshmem_put##BITS(void *, void *, uint32_t count, int32_t pe);                           \
    void aclshmem_get##BITS(void *, void *, uint32_t count, int32_t pe);                           \
    void aclshmem_put##BITS##_nbi(void *, void *, uint32_t count, int32_t pe);                     \
    void aclshmem_get##BITS##_nbi(void *, void *, uint32_t count, int32_t pe);                     \
    void aclshmem_iput##BITS(void *, void *, ptrdiff_t, ptrdiff_t, size_t count, int pe);          \
    void aclshmem_iget##BITS(void *, void *, ptrdiff_t, ptrdiff_t, size_t count, int pe);          \
    void aclshmem_put##BITS##_signal(void *, void *, size_t, int32_t *signal, int32_t, int, int);  \
    void aclshmem_put##BITS##_signal_nbi(void *, void *, size_t, int32_t *, int32_t, int, int);

#define STAND_IN_TYPED(NAME, T)                                                                    \
    void aclshmem_##NAME##_put(T *, T *, size_t count, int pe);                                    \
    void aclshmem_##NAME##_get(T *, T *, size_t count, int pe);                                    \
    void aclshmem_##NAME##_put_nbi(T *, T *, size_t count, int pe);                                \
    void aclshmem_##NAME##_get_nbi(T *, T *, size_t count, int pe);                                \
    void aclshmem_##NAME##_iput(T *, T *, ptrdiff_t, ptrdiff_t, size_t count, int pe);             \
    void aclshmem_##NAME##_iget(T *, T *, ptrdiff_t, ptrdiff_t, size_t count, int pe);             \
    void aclshmem_##NAME##_p(T *, const T value, int pe);                                          \
    T aclshmem_##NAME##_g(T *, int32_t pe);                                                        \
    void aclshmem_##NAME##_put_signal(T *, T *, size_t, uint8_t *signal, int32_t, int, int);       \
    void aclshmem_##NAME##_put_signal_nbi(T *, T *, size_t, uint8_t *signal, int32_t, int, int);

/* The last pointer of a wait or test that gives a result is where the device stores it. */
#define STAND_IN_WAITS(NAME, T)                                                                    \
    void aclshmem_##NAME##_wait(T *, T);                                                           \
    void aclshmem_##NAME##_wait_until(T *, int cmp, T);                                            \
    void aclshmem_##NAME##_test(T *, int cmp, T, int *);                                           \
    void aclshmem_##NAME##_wait_until_all(T *, size_t, const int *, int cmp, T);                   \
    void aclshmem_##NAME##_wait_until_all_vector(T *, size_t, const int *, int cmp, T *);          \
    void aclshmem_##NAME##_test_all_vector(T *, size_t, const int *, int cmp, T *, int *);         \
    STAND_IN_SEARCHES(aclshmem_##NAME##_wait_until, T)                                             \
    STAND_IN_SEARCHES(aclshmem_##NAME##_test, T)
#define STAND_IN_SEARCHES(PREFIX, T)                                                               \
    void PREFIX##_any(T *, size_t, const int *, int cmp, T, size_t *);                             \
    void PREFIX##_any_vector(T *, size_t, const int *, int cmp, T *, size_t *);                    \
    void PREFIX##_some(T *, size_t, size_t *, const int *, int cmp, T, size_t *);                  \
    void PREFIX##_some_vector(T *, size_t, size_t *, const int *, int cmp, T *, size_t *);

#define STAND_IN_ALL_BUT_DOUBLE(X)                                                                 \
    X(char, char) X(float, float) X(int8, int8_t) X(uint8, uint8_t) X(int16, int16_t)              \
    X(uint16, uint16_t) X(int32, int32_t) X(uint32, uint32_t) X(int64, int64_t) X(uint64, uint64_t)

STAND_IN_SIZED(8) STAND_IN_SIZED(16) STAND_IN_SIZED(32) STAND_IN_SIZED(64) STAND_IN_SIZED(128)
STAND_IN_ALL_BUT_DOUBLE(STAND_IN_TYPED)
STAND_IN_TYPED(double, double)
STAND_IN_ALL_BUT_DOUBLE(STAND_IN_WAITS)

#pragma GCC visibility pop
}
