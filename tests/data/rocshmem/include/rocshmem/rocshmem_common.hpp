/* Types, constants and predefined handles. Their linkage and their side must be rocSHMEM's own:
 * they decide whether a program that names them links. */
#pragma once

#if __has_include(<hip/hip_bf16.h>)
#include <hip/hip_bf16.h>
#else
struct __hip_bfloat16 { unsigned short bits; }; /* older HIP has none */
#endif
#include <hip/hip_fp16.h>

namespace rocshmem {

enum ROCSHMEM_STATUS { ROCSHMEM_SUCCESS, ROCSHMEM_ERROR };
enum ROCSHMEM_SIGNAL_OPS { ROCSHMEM_SIGNAL_SET, ROCSHMEM_SIGNAL_ADD };
enum rocshmem_cmps {
    ROCSHMEM_CMP_EQ, ROCSHMEM_CMP_NE, ROCSHMEM_CMP_GT, ROCSHMEM_CMP_GE, ROCSHMEM_CMP_LT, ROCSHMEM_CMP_LE
};
enum rocshmem_thread_ops {
    ROCSHMEM_THREAD_SINGLE, ROCSHMEM_THREAD_FUNNELED, ROCSHMEM_THREAD_WG_FUNNELED,
    ROCSHMEM_THREAD_SERIALIZED, ROCSHMEM_THREAD_MULTIPLE
};
enum rocshmem_team_configs { ROCSHMEM_TEAM_DEFAULT_CONFIGS, ROCSHMEM_TEAM_NUM_CONTEXTS };
/* Releases whose tile reductions are stubs have no such tags. rocSHMEM has one for each type. */
enum ROCSHMEM_TILE_ELEMENT_TYPE { ROCSHMEM_TILE_ELEMENT_INT, ROCSHMEM_TILE_ELEMENT_UINT, ROCSHMEM_TILE_ELEMENT_FLOAT };
const int ROCSHMEM_CTX_NOSTORE = 1, ROCSHMEM_CTX_SERIALIZED = 2, ROCSHMEM_CTX_WG_PRIVATE = 4;
constexpr unsigned ROCSHMEM_INIT_WITH_UNIQUEID = 1;

typedef struct rocshmem_ctx {
    void *ctx_opaque, *team_opaque;
    __host__ __device__ bool operator==(const rocshmem_ctx &other) const { return ctx_opaque == other.ctx_opaque; }
    __host__ __device__ bool operator!=(const rocshmem_ctx &other) const { return ctx_opaque != other.ctx_opaque; }
} rocshmem_ctx_t;
typedef uint64_t *rocshmem_team_t;
typedef struct { int num_contexts; } rocshmem_team_config_t;
using rocshmem_uniqueid_t = std::array<uint8_t, 128>; /* its user must include <array> */
struct rocshmem_init_attr_t { int32_t rank, nranks; rocshmem_uniqueid_t uid; void *mpi_comm; };

/* Only the device has predefined contexts. The first has no `extern` besides that of its linkage,
 * so clang defines it in each unit whose host code names it. */
#define STAND_IN_EXPORTED __attribute__((visibility("default")))
extern "C" __device__ rocshmem_ctx_t STAND_IN_EXPORTED ROCSHMEM_CTX_DEFAULT;
extern __constant__ rocshmem_ctx_t ROCSHMEM_CTX_INVALID;

/* Each side has its own predefined teams. */
const rocshmem_team_t ROCSHMEM_TEAM_INVALID = nullptr;
namespace device {
extern "C" {
extern __constant__ rocshmem_team_t STAND_IN_EXPORTED ROCSHMEM_TEAM_WORLD;
extern __constant__ rocshmem_team_t STAND_IN_EXPORTED ROCSHMEM_TEAM_SHARED;
}
} // namespace device
namespace host {
extern rocshmem_team_t ROCSHMEM_TEAM_WORLD, ROCSHMEM_TEAM_SHARED;
}
#ifdef __HIP_DEVICE_COMPILE__
using device::ROCSHMEM_TEAM_WORLD, device::ROCSHMEM_TEAM_SHARED;
#else
using host::ROCSHMEM_TEAM_WORLD, host::ROCSHMEM_TEAM_SHARED;
#endif

} // namespace rocshmem

/* For the other headers: a routine with its context form, on one side or as an overload on each. */
#define STAND_IN_WITH_CTX(side, result, name, ...)                                                 \
    side result rocshmem_##name(__VA_ARGS__);                                                      \
    side result rocshmem_ctx_##name(rocshmem_ctx_t, __VA_ARGS__);
#define STAND_IN_ON_DEVICE(...) STAND_IN_WITH_CTX(__device__, __VA_ARGS__)
#define STAND_IN_ON_BOTH(...) STAND_IN_WITH_CTX(__host__, __VA_ARGS__) STAND_IN_ON_DEVICE(__VA_ARGS__)
