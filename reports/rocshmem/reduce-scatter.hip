/* rocSHMEM 3.5.0: a wrong result from rocshmem_ctx_int_sum_reduce_scatter_wg.
 * The check of `seen_dest` fails.
 * Rule RED-6: Reduce-scatter gives member i the element-wise result of block i over all members.
 * Written by shmemtest from case reduce_scatter/wg/pes=1,workgroups=2 */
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

template <typename T> static void store(T *dest, T value) { copy(dest, &value, sizeof value); }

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

static void expect(const char *name, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %lld, expected %lld\n", me, name, got, want);
}

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    rocshmem_global_exit(77);
}

static __global__ void kernel(int *source, int *dest, rocshmem_team_t team, int *source_2,
        int *dest_2, int *junk, int *seen_dest) {
    if (blockIdx.x == 0) {
        (rocshmem_ctx_sync_wg(ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD), 0);
        __syncthreads();
        rocshmem_ctx_int_sum_reduce_scatter_wg(ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD, dest,
                source, 1);
        __syncthreads();
    }
    if (blockIdx.x == 1) {
        (rocshmem_ctx_sync_wg(ROCSHMEM_CTX_DEFAULT, team), 0);
        __syncthreads();
        rocshmem_ctx_int_sum_reduce_scatter_wg(ROCSHMEM_CTX_DEFAULT, team, dest_2, source_2, 1);
        __syncthreads();
        if (threadIdx.x == 0)
            *source_2 = *(volatile int *)(junk);
        __syncthreads();
        if (threadIdx.x == 0)
            *seen_dest = *(volatile int *)(dest_2);
        __syncthreads();
    }
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    int *source = (int *)rocshmem_malloc(sizeof *source);
    int *dest = (int *)rocshmem_malloc(sizeof *dest);
    rocshmem_team_t team = {};
    int *source_2 = (int *)rocshmem_malloc(sizeof *source_2);
    int *dest_2 = (int *)rocshmem_malloc(sizeof *dest_2);
    int *junk = (int *)rocshmem_malloc(sizeof *junk);
    int *seen_dest = (int *)device_memory(sizeof *seen_dest);
    store<int>(source, 1000);
    store<int>(source_2, 2000);
    store<int>(dest_2, 3000);
    store<int>(junk, 4000);

    if (rocshmem_team_split_strided(ROCSHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team) != 0)
        skip("the library refused a team, as it may");

    launch(kernel, 2, 64, source, dest, team, source_2, dest_2, junk, seen_dest);
    HIP(hipStreamSynchronize(stream));

    rocshmem_barrier_all();
    std::vector<int> host_seen_dest(1);
    copy(host_seen_dest.data(), seen_dest, 1 * sizeof *seen_dest);
    expect("seen_dest", host_seen_dest[0], 2000);

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
