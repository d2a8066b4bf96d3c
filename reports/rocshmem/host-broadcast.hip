/* rocSHMEM 3.5.0: a wrong result from rocshmem_ctx_int_broadcast.
 * The check of `seen_dest` fails.
 * Rule COL-10: A team broadcast gives every member the root's data, the root included. The root
 * is a rank in the team.
 * Written by shmemtest from case broadcast/host/pes=1 */
#include <hip/hip_runtime.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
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

template <typename T> static void store(T *dest, T value) { copy(dest, &value, sizeof value); }

static void *device_memory(size_t bytes) {
    void *block;
    HIP(hipMalloc(&block, bytes));
    return block;
}

static void start(char **) {
    int rank = 0, devices = 0;
    for (const char *name : {
             "SLURM_LOCALID",
             "MPI_LOCALRANKID",
             "PALS_LOCAL_RANKID",
             "MV2_COMM_WORLD_LOCAL_RANK",
             "OMPI_COMM_WORLD_LOCAL_RANK",
         })
        rank = getenv(name) ? atoi(getenv(name)) : rank;
    HIP(hipGetDeviceCount(&devices));
    HIP(hipSetDevice(rank % devices));
    rocshmem_init();
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
}

static rocshmem_ctx_t host_context() {
    static rocshmem_ctx_t made;
    static const int refused = rocshmem_ctx_create(0, &made);
    if (refused)
        abort();
    return made;
}

static void expect(const char *name, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %lld, expected %lld\n", me, name, got, want);
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();
    assert(rocshmem_n_pes() == 1);

    int *source = (int *)rocshmem_malloc(sizeof *source);
    int *dest = (int *)rocshmem_malloc(sizeof *dest);
    int *junk = (int *)rocshmem_malloc(sizeof *junk);
    int *seen_dest = (int *)device_memory(sizeof *seen_dest);
    store<int>(source, 1000);
    store<int>(dest, 2000);
    store<int>(junk, 3000);

    (rocshmem_team_sync(ROCSHMEM_TEAM_WORLD), 0);
    (rocshmem_ctx_int_broadcast(host_context(), ROCSHMEM_TEAM_WORLD, dest, source, 1, 0), 0);
    copy(source, junk, 1 * sizeof(int));
    copy(seen_dest, dest, 1 * sizeof(int));

    rocshmem_barrier_all();
    std::vector<int> host_seen_dest(1);
    copy(host_seen_dest.data(), seen_dest, 1 * sizeof *seen_dest);
    expect("seen_dest", host_seen_dest[0], 1000);

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
