/* rocSHMEM 3.5.0: a wrong result from rocshmem_ctx_create, rocshmem_ctx_destroy.
 * The check of `seen_dest` fails.
 * Rule CTX-4: Destroying a context completes its operations and releases it.
 * Written by shmemtest from case context/host/pes=2,call=get_nbi */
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

static int me, npes, wrong;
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

static void expect(const char *name, long i, unsigned long long got, unsigned long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %#llx, expected %#llx\n", me, name, i, got, want);
}

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    rocshmem_global_exit(77);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();
    npes = rocshmem_n_pes();
    assert(npes == 2);

    unsigned char *source = (unsigned char *)rocshmem_malloc(17 * sizeof *source);
    unsigned char *dest = (unsigned char *)rocshmem_malloc(17 * sizeof *dest);
    rocshmem_ctx_t ctx = {};
    unsigned char *seen_dest = (unsigned char *)device_memory(17 * sizeof *seen_dest);
    fill(source, 17, [](long i) { return (unsigned char)pattern(1, me, i); });
    fill(dest, 17, [](long i) { return (unsigned char)pattern(2, me, i); });
    rocshmem_barrier_all();

    if (rocshmem_ctx_create(0, &ctx) != 0) skip("the library refused a context, as it may");
    rocshmem_ctx_getmem_nbi(ctx, dest, source, 17, (me + 1) % npes);
    rocshmem_ctx_destroy(ctx);
    copy(seen_dest, dest, 17);

    rocshmem_barrier_all();
    std::vector<unsigned char> host_seen_dest(17);
    copy(host_seen_dest.data(), seen_dest, 17 * sizeof *seen_dest);
    for (long i = 0; i < 17; i++)
        expect("seen_dest", i, host_seen_dest[i], (unsigned char)pattern(1, (me + 1) % npes, i));

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
