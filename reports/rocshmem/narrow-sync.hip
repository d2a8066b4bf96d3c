/* rocSHMEM 3.5.0: a wrong result from rocshmem_ctx_sync. The check of `seen_dest` fails.
 * Rule ORD-8: A sync holds every member until all have entered.
 * Written by shmemtest from case delegated_meeting/thread/pes=2 */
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

/* From the end, which the last of `threads` threads takes: libraries begin with the first. */
static __device__ void shared_copy(void *dest, const void *source, long bytes, int threads) {
    for (long i = bytes - threads + (int)threadIdx.x % threads; i >= 0; i -= threads)
        ((char *)dest)[i] = ((const char *)source)[i];
}

static __device__ void spin(long microseconds) /* at about 2 GHz */
{
    for (long long start = clock64(); clock64() - start < 2000 * microseconds;) continue;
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

static __global__ void kernel(int me, int *source, int *dest, int *seen_dest) {
    if (me == 1) {
        spin(20000);
        if (threadIdx.x == 0)
            rocshmem_int_put(dest, source, 1024, 0);
        if (threadIdx.x == 0)
            rocshmem_quiet();
    }
    __syncthreads();
    if (threadIdx.x == 0)
        (rocshmem_ctx_sync(ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD), 0);
    __syncthreads();
    if (me == 0)
        shared_copy(seen_dest, dest, 1024 * sizeof(int), blockDim.x);
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    int *source = (int *)rocshmem_malloc(1024 * sizeof *source);
    int *dest = (int *)rocshmem_malloc(1024 * sizeof *dest);
    int *seen_dest = (int *)device_memory(1024 * sizeof *seen_dest);
    fill(source, 1024, [](long i) { return pattern(1, me, i); });
    fill(dest, 1024, [](long i) { return pattern(2, me, i); });
    rocshmem_barrier_all();

    launch(kernel, 1, 256, me, source, dest, seen_dest);
    HIP(hipStreamSynchronize(stream));

    rocshmem_barrier_all();
    std::vector<int> host_seen_dest(1024);
    copy(host_seen_dest.data(), seen_dest, 1024 * sizeof *seen_dest);
    if (me == 0)
        for (long i = 0; i < 1024; i++) expect("seen_dest", i, host_seen_dest[i], pattern(1, 1, i));

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
