/* rocSHMEM 3.5.0: a wrong result from rocshmem_ctx_double_sum_reduce_wg.
 * The check of `seen_dest` fails.
 * Rule RED-1: A reduction gives every member the element-wise result over all members.
 * Written by shmemtest from case reduce/wg/pes=5,count=256,dtype=double,team=even,workgroups=2 */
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
    rocshmem_set_attr_uniqueid_args(rank, 5, &id, &attributes);
    rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes);
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
}

template <typename... Args>
static void launch(void (*kernel)(Args...), int blocks, int threads, Args... args) {
    kernel<<<blocks, threads, 0, stream>>>(args...);
    HIP(hipGetLastError());
}

static void expect(const char *name, long i, double got, double want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %.20g, expected %.20g\n", me, name, i, got, want);
}

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    rocshmem_global_exit(77);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

static __global__ void kernel(int me, rocshmem_team_t team, double *source, double *dest,
        rocshmem_team_t team_2, double *source_2, double *dest_2, double *junk, double *seen_dest) {
    if (blockIdx.x == 0) {
        if (me % 2 == 0) {
            (rocshmem_ctx_sync_wg(ROCSHMEM_CTX_DEFAULT, team), 0);
            __syncthreads();
            rocshmem_ctx_double_sum_reduce_wg(ROCSHMEM_CTX_DEFAULT, team, dest, source, 256);
            __syncthreads();
        }
    }
    if (blockIdx.x == 1) {
        if (me % 2 == 0) {
            (rocshmem_ctx_sync_wg(ROCSHMEM_CTX_DEFAULT, team_2), 0);
            __syncthreads();
            rocshmem_ctx_double_sum_reduce_wg(ROCSHMEM_CTX_DEFAULT, team_2, dest_2, source_2, 256);
            __syncthreads();
            device_copy(source_2, junk, 256 * sizeof(double), blockDim.x);
            __syncthreads();
            device_copy(seen_dest, dest_2, 256 * sizeof(double), blockDim.x);
            __syncthreads();
        }
    }
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    rocshmem_team_t team = {};
    double *source = (double *)rocshmem_malloc(256 * sizeof *source);
    double *dest = (double *)rocshmem_malloc(256 * sizeof *dest);
    rocshmem_team_t team_2 = {};
    double *source_2 = (double *)rocshmem_malloc(256 * sizeof *source_2);
    double *dest_2 = (double *)rocshmem_malloc(256 * sizeof *dest_2);
    double *junk = (double *)rocshmem_malloc(256 * sizeof *junk);
    double *seen_dest = (double *)device_memory(256 * sizeof *seen_dest);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 40; attempt++) {
        fill(source, 256, [](long i) { return pattern(1, me, i); });
        fill(source_2, 256, [](long i) { return pattern(2, me, i); });
        fill(dest_2, 256, [](long i) { return pattern(3, me, i); });
        fill(junk, 256, [](long i) { return pattern(4, me, i); });
        rocshmem_barrier_all();

        if (rocshmem_team_split_strided(ROCSHMEM_TEAM_WORLD, 0, 2, 3, NULL, 0, &team) != 0)
            skip("the library refused a team, as it may");
        if (rocshmem_team_split_strided(ROCSHMEM_TEAM_WORLD, 0, 2, 3, NULL, 0, &team_2) != 0)
            skip("the library refused a team, as it may");

        launch(kernel, 2, 64, me, team, source, dest, team_2, source_2, dest_2, junk, seen_dest);
        HIP(hipStreamSynchronize(stream));

        if (me % 2 == 0) {
            rocshmem_team_destroy(team);
            rocshmem_team_destroy(team_2);
        }

        rocshmem_barrier_all();
        std::vector<double> host_seen_dest(256);
        copy(host_seen_dest.data(), seen_dest, 256 * sizeof *seen_dest);
        if (me % 2 == 0) {
            for (long i = 0; i < 256; i++)
                expect("seen_dest", i, host_seen_dest[i],
                        pattern(2, 0, i) + pattern(2, 2, i) + pattern(2, 4, i));
        }
    }

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
