/* rocSHMEM 3.5.0: a wrong result from rocshmem_ctx_int_sum_reduce_wg.
 * The check of `seen_dest` fails.
 * Rule RED-1: A reduction gives every member the element-wise result over all members.
 * Written by shmemtest from case reduce/wg/pes=3,count=1023,threads=256 */
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <stdlib.h>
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

/* By `threads` threads, past the caches, and from the end: that is where late data shows. */
static __device__ void device_copy(void *dest, const void *source, long bytes, int threads) {
    for (long i = bytes - 1 - threadIdx.x % threads; i >= 0; i -= threads)
        ((char *)dest)[i] = ((const volatile char *)source)[i];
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
    rocshmem_set_attr_uniqueid_args(rank, 3, &id, &attributes);
    rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes);
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
}

template <typename... Args>
static void launch(void (*kernel)(Args...), int blocks, int threads, Args... args) {
    kernel<<<blocks, threads, 0, stream>>>(args...);
    HIP(hipGetLastError());
}

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

static __global__ void kernel(int *source, int *dest, int *junk, int *seen_dest) {
    (rocshmem_ctx_sync_wg(ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD), 0);
    __syncthreads();
    rocshmem_ctx_int_sum_reduce_wg(ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD, dest, source, 1023);
    __syncthreads();
    device_copy(source, junk, 1023 * sizeof(int), blockDim.x);
    __syncthreads();
    device_copy(seen_dest, dest, 1023 * sizeof(int), blockDim.x);
    __syncthreads();
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    int *source = (int *)rocshmem_malloc(1023 * sizeof *source);
    int *dest = (int *)rocshmem_malloc(1023 * sizeof *dest);
    int *junk = (int *)rocshmem_malloc(1023 * sizeof *junk);
    int *seen_dest = (int *)device_memory(1023 * sizeof *seen_dest);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 40; attempt++) {
        fill(source, 1023, [](long i) { return pattern(1, me, i); });
        fill(dest, 1023, [](long i) { return pattern(2, me, i); });
        fill(junk, 1023, [](long i) { return pattern(3, me, i); });
        rocshmem_barrier_all();

        launch(kernel, 1, 256, source, dest, junk, seen_dest);
        HIP(hipStreamSynchronize(stream));

        rocshmem_barrier_all();
        std::vector<int> host_seen_dest(1023);
        copy(host_seen_dest.data(), seen_dest, 1023 * sizeof *seen_dest);
        for (long i = 0; i < 1023; i++)
            expect("seen_dest", i, host_seen_dest[i],
                    pattern(1, 0, i) + pattern(1, 1, i) + pattern(1, 2, i));
    }

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
