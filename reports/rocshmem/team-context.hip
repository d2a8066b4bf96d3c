/* rocSHMEM 3.5.0: a wrong result from rocshmem_wg_ctx_destroy, rocshmem_wg_team_create_ctx.
 * Part of `dest` changes that must not.
 * Rule API-2: A call changes only the memory that its arguments name: not its source, the gaps
 * of a stride, or the bytes around a buffer.
 * Written by shmemtest from case team_context/wg/pes=2,team=tail */
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <fstream>
#include <vector>
#include <array>
#include <rocshmem/rocshmem.hpp>
#if __has_include(<rocshmem/rocshmem_TILE.hpp>)
#include <rocshmem/rocshmem_TILE.hpp>
#endif
#if defined(__HIP_DEVICE_COMPILE__) && __has_include(<rocshmem/rocshmem_device.hpp>)
#include <rocshmem/rocshmem_device.hpp>
#endif
using namespace rocshmem;

static int me, wrong;
static rocshmem_team_config_t config;
static hipStream_t stream;

#define HIP(call) check(#call, call)
static void check(const char *call, hipError_t status) {
    if (status == hipSuccess) return;
    fprintf(stderr, "%s: %s\n", call, hipGetErrorString(status));
    _exit(2);
}

static void copy(void *dest, const void *source, size_t bytes) {
    HIP(hipMemcpyAsync(dest, source, bytes, hipMemcpyDefault, stream));
    HIP(hipStreamSynchronize(stream));
}

template <typename T, typename Value> static void fill(T *dest, long count, Value value_at) {
    std::vector<T> values(count);
    for (long i = 0; i < count; i++) values[i] = value_at(i);
    copy(dest, values.data(), count * sizeof(T));
}

/* Zeros, which both the host and kernels can read and write. */
static void *pinned_memory(size_t bytes) {
    void *block;
    HIP(hipHostMalloc(&block, bytes, hipHostMallocCoherent));
    return memset(block, 0, bytes);
}

/* argv[1] is this process's PE. PE 0 makes the job's id, and passes it on in a file. */
static void start(char **argv) {
    int rank = atoi(argv[1]), devices = 0;
    HIP(hipGetDeviceCount(&devices));
    HIP(hipSetDevice(rank % devices));
    rocshmem_uniqueid_t id = {};
    if (rank == 0) {
        rocshmem_get_uniqueid(&id);
        std::ofstream("job_id.new").write((const char *)&id, sizeof id);
        rename("job_id.new", "job_id");
    }
    while (!std::ifstream("job_id").read((char *)&id, sizeof id)) usleep(10000);
    rocshmem_init_attr_t attributes = {};
    rocshmem_set_attr_uniqueid_args(rank, 2, &id, &attributes);
    rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes);
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
}

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    rocshmem_global_exit(77);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

static __global__ void kernel(int me, rocshmem_team_t team, long *source, long *dest,
        rocshmem_ctx_t *ctx, int *status_2) {
    if (me == 1) {
        *status_2 = __syncthreads_or(rocshmem_wg_team_create_ctx(team, 0, &*ctx));
        __syncthreads();
        if (*status_2 != 0) {
            printf("SKIPPED: nothing was tested: the library refused a context, as it may\n");
            return;
        }
        __syncthreads();
        rocshmem_ctx_long_put_wg(*ctx, dest, source, 17, 0);
        __syncthreads();
        if (threadIdx.x == 0)
            rocshmem_ctx_quiet(*ctx);
        __syncthreads();
        rocshmem_wg_ctx_destroy(&*ctx);
        __syncthreads();
    }
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    rocshmem_team_t team = {};
    int status = {};
    long *source = (long *)rocshmem_malloc(17 * sizeof *source);
    long *dest = (long *)rocshmem_malloc(17 * sizeof *dest);
    rocshmem_ctx_t *ctx = (rocshmem_ctx_t *)pinned_memory(sizeof *ctx);
    int *status_2 = (int *)pinned_memory(sizeof *status_2);
    fill(source, 17, [](long i) { return pattern(1, me, i); });
    fill(dest, 17, [](long i) { return pattern(2, me, i); });
    rocshmem_barrier_all();

    config.num_contexts = 1;
    status = rocshmem_team_split_strided(ROCSHMEM_TEAM_WORLD, 1, 1, 1, &config,
            ROCSHMEM_TEAM_NUM_CONTEXTS, &team);
    if (status != 0) skip("the library refused a team, as it may");

    kernel<<<1, 64, 0, stream>>>(me, team, source, dest, ctx, status_2);
    HIP(hipGetLastError());
    HIP(hipStreamSynchronize(stream));

    rocshmem_barrier_all();
    std::vector<long> host_dest(17);
    copy(host_dest.data(), dest, 17 * sizeof *dest);
    if (me == 0)
        for (long i = 0; i < 17; i++) expect("dest", i, host_dest[i], pattern(2, 0, i));

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
