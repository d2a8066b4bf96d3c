/* rocSHMEM 3.5.0: a wrong result from rocshmem_tile_put. The check of `seen_dest` fails.
 * Rule TILE-1: A tile put has placed every element of the tile, by each side's own strides, once
 * a quiet returns.
 * Written by shmemtest from case tile_put/thread/pes=1,start=1x2,tile=1x1 */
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
    rocshmem_set_attr_uniqueid_args(rank, 1, &id, &attributes);
    rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes);
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
}

template <typename... Args>
static void launch(void (*kernel)(Args...), int blocks, int threads, Args... args) {
    kernel<<<blocks, threads, 0, stream>>>(args...);
    HIP(hipGetLastError());
}

struct corner {
    size_t at[4];
    __device__ size_t get(int dimension) const { return at[dimension]; }
};

template <typename T, int rank> struct tensor {
    using element_type = T;
    static constexpr int ndim = rank;
    T *origin;
    size_t strides[rank];
    __device__ T *data_handle() const { return origin; }
    __device__ size_t stride(int dimension) const { return strides[dimension]; }
};

static void expect(const char *name, double got, double want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %.20g, expected %.20g\n", me, name, got, want);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

static __global__ void kernel(float *dest, float *source, float *seen_dest) {
    if (threadIdx.x >= 1) return;
    rocshmem_tile_put((tensor<float, 2>{dest + 5 - 5, {3, 1}}),
            (tensor<float, 2>{source + 5 - 5, {3, 1}}), (corner{{1, 2}}), (corner{{2, 3}}), 0, 0);
    rocshmem_quiet();
    (rocshmem_ctx_barrier(ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD), 0);
    *seen_dest = *(volatile float *)(dest + 5);
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    float *dest = (float *)rocshmem_malloc(6 * sizeof *dest);
    float *source = (float *)rocshmem_malloc(6 * sizeof *source);
    float *seen_dest = (float *)device_memory(sizeof *seen_dest);
    fill(dest, 6, [](long i) { return pattern(1, 0, i); });
    fill(source, 6, [](long i) { return pattern(2, 0, i); });

    launch(kernel, 1, 64, dest, source, seen_dest);
    HIP(hipStreamSynchronize(stream));

    rocshmem_barrier_all();
    std::vector<float> host_seen_dest(1);
    copy(host_seen_dest.data(), seen_dest, 1 * sizeof *seen_dest);
    expect("seen_dest", host_seen_dest[0], 2005.0);

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
