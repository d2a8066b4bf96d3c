/* rocSHMEM's types and constants, under the names that generated calls use. */
#pragma once
#include "gpu.h"
#include "rocshmem_api.h"

typedef uint64_t signal_t;
typedef rocshmem_team_t team_t;
typedef rocshmem_team_config_t team_config_t;
typedef rocshmem_ctx_t ctx_t;

#define to_cmp(cmp) COMPARISON(ROCSHMEM, cmp)
#define to_sig_op(op) ((op) == SIG_OP_SET ? ROCSHMEM_SIGNAL_SET : ROCSHMEM_SIGNAL_ADD)
#define to_options(option)                                                                         \
    ((option) == OPTIONS_PRIVATE      ? ROCSHMEM_CTX_WG_PRIVATE                                    \
     : (option) == OPTIONS_SERIALIZED ? ROCSHMEM_CTX_SERIALIZED                                    \
     : (option) == OPTIONS_NOSTORE    ? ROCSHMEM_CTX_NOSTORE                                       \
                                      : 0)
#define NUM_CONTEXTS_MASK ROCSHMEM_TEAM_NUM_CONTEXTS

#define to_team(team) TO_TEAM(ROCSHMEM, team)
#define kind_of_team(team) KIND_OF_TEAM(ROCSHMEM, team)

/* Only a kernel can name the default context. These must be two functions: if host code names an
 * `extern "C" __device__` variable, even in a branch for the device, clang defines it in each unit. */
static inline __device__ ctx_t &to_ctx(int64_t ctx)
{
    return ctx >= FIRST_HANDLE_ADDRESS ? *(ctx_t *)ctx : ROCSHMEM_CTX_DEFAULT;
}

static inline __host__ ctx_t &to_ctx(int64_t ctx)
{
    if (ctx < FIRST_HANDLE_ADDRESS)
        broken("rocSHMEM has no predefined contexts on the host");
    return *(ctx_t *)ctx;
}

/* For the host's and the stream's collectives, which exist only with a context. */
inline ctx_t host_context()
{
    static ctx_t made;
    static const int refused = rocshmem_ctx_create(0, &made);
    if (refused)
        broken("rocSHMEM refused a host context");
    return made;
}

/* Gives HIP's last error, and clears it. */
inline int take_hip_error() { return hipGetLastError(); }

#define kind_of_ctx(ctx) HANDLE_NEW /* only the status tells of a refusal */

/* Tiles. The caller supplies the types of tensors and coordinates. */

template <typename T, int rank> struct tensor_t {
    typedef T element_type;
    static constexpr int ndim = rank;
    T *origin;
    const int64_t *strides;

    /* Where the library adds `start` to this side, it must be given the tensor's origin. */
    __device__ tensor_t(const T *first, const int64_t *strides, const int64_t *start, bool adds)
        : origin((T *)first), strides(strides)
    {
        for (int dimension = 0; adds && dimension < rank; dimension++)
            origin -= start[dimension] * strides[dimension];
    }
    __device__ T *data_handle() const { return origin; }
    __device__ size_t stride(int dimension) const { return strides[dimension]; }
};

struct corner_t {
    const tile *of;
    bool from_start, far;
    __device__ size_t get(int dimension) const
    {
        return from_start * of->start[dimension] + far * of->extent[dimension];
    }
};

/* A tile routine's dst, src, start_coord and boundary. */
#define TILE(T, rank, dest, source, t, adds_to_dest, adds_to_source)                               \
    tensor_t<T, rank>(dest, (t)->dest_stride, (t)->start, adds_to_dest),                           \
        tensor_t<T, rank>(source, (t)->source_stride, (t)->start, adds_to_source),                 \
        corner_t{t, adds_to_dest || adds_to_source, false},                                        \
        corner_t{t, adds_to_dest || adds_to_source, true}

static inline __device__ bool tile_is_empty(const tile *t)
{
    for (int dimension = 0; dimension < t->rank; dimension++)
        if (!t->extent[dimension])
            return true;
    return false;
}
