/* An example of rocshmem_ulong_atomic_set.
 * An atomic applies its operation to the target, and fetches the value from just before.
 * Written by shmemtest from case atomic/host/pes=1,op=set,words=1 */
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

static void expect(const char *name, unsigned long long got, unsigned long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %#llx, expected %#llx\n", me, name, got, want);
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();
    assert(rocshmem_n_pes() == 1);

    unsigned long *target = (unsigned long *)rocshmem_malloc(sizeof *target);
    store<unsigned long>(target, 0xdf8eef039433e9cb);

    rocshmem_ulong_atomic_set(target, 0xb0bf791eb794db54, 0);
    rocshmem_quiet();

    rocshmem_barrier_all();
    std::vector<unsigned long> host_target(1);
    copy(host_target.data(), target, 1 * sizeof *target);
    expect("target", host_target[0], 0xb0bf791eb794db54);

    rocshmem_free(target);
    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
