/* rocSHMEM 3.5.0: a wrong result from rocshmem_tile_get_wave. The check of `seen_dest` fails.
 * Rule TILE-2: A tile get has placed every element of the tile, by each side's own strides, once
 * a quiet returns.
 * Written by shmemtest from case tile_get/wave/pes=1,source_layout=padded,threads=24,tile=25x2 */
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

/* The block's last wave is not whole. */
static __device__ int threads_in_wave() {
    const int left = blockDim.x - threadIdx.x / warpSize * warpSize;
    return left < warpSize ? left : warpSize;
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
    rocshmem_set_attr_uniqueid_args(rank, 1, &id, &attributes);
    rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes);
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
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

static void expect(const char *name, long i, double got, double want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %.20g, expected %.20g\n", me, name, i, got, want);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

static __global__ void kernel(float *dest, float *source, float *seen_dest) {
    rocshmem_tile_get_wave((tensor<float, 2>{dest, {2, 1}}), (tensor<float, 2>{source, {5, 1}}),
            (corner{{0, 0}}), (corner{{25, 2}}), 0, 0);
    __threadfence_block();
    if (threadIdx.x % warpSize == 0)
        rocshmem_quiet();
    __threadfence_block();
    device_copy(seen_dest, dest, 50 * sizeof(float), threads_in_wave());
    __threadfence_block();
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    float *dest = (float *)rocshmem_malloc(50 * sizeof *dest);
    float *source = (float *)rocshmem_malloc(140 * sizeof *source);
    float *seen_dest = (float *)device_memory(50 * sizeof *seen_dest);
    fill(dest, 50, [](long i) { return pattern(1, 0, i); });
    fill(source, 140, [](long i) { return pattern(2, 0, i); });

    kernel<<<1, 24, 0, stream>>>(dest, source, seen_dest);
    HIP(hipGetLastError());
    HIP(hipStreamSynchronize(stream));

    rocshmem_barrier_all();
    std::vector<float> host_seen_dest(50);
    copy(host_seen_dest.data(), seen_dest, 50 * sizeof *seen_dest);
    for (long i = 0; i < 25; i++) {
        for (long j = 0; j < 2; j++)
            expect("seen_dest", i * 2 + j, host_seen_dest[i * 2 + j], pattern(2, 0, i * 5 + j));
    }

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
