/* NVSHMEM 3.4.5: a wrong result from nvshmemx_int_sum_reduce_block.
 * The check of `seen_dest` fails.
 * Rule RED-1: A reduction gives every member the element-wise result over all members.
 * Written by shmemtest from case crossed_teams/wg/pes=2 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>
#include <vector>

static int me, wrong;
static cudaStream_t stream;

#define CUDA(call) check(#call, call)
static void check(const char *call, cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(status));
    _exit(2);
}

static void copy(void *dest, const void *source, size_t bytes) {
    CUDA(cudaMemcpyAsync(dest, source, bytes, cudaMemcpyDefault, stream));
    CUDA(cudaStreamSynchronize(stream));
}

template <typename T, typename Value> static void fill(T *dest, long count, Value value_at) {
    std::vector<T> values(count);
    for (long i = 0; i < count; i++) values[i] = value_at(i);
    copy(dest, values.data(), count * sizeof(T));
}

static void *device_memory(size_t bytes) {
    void *block;
    CUDA(cudaMalloc(&block, bytes));
    return block;
}

/* By `threads` threads, past the caches, and from the end: that is where late data shows. */
static __device__ void device_copy(void *dest, const void *source, long bytes, int threads) {
    for (long i = bytes - 1 - threadIdx.x % threads; i >= 0; i -= threads)
        ((char *)dest)[i] = ((const volatile char *)source)[i];
}

static __device__ void spin(long microseconds) /* at about 2 GHz */
{
    for (long long start = clock64(); clock64() - start < 2000 * microseconds;) continue;
}

/* argv[1] is this process's PE. PE 0 makes the job's id, and passes it on in a file. */
static void start(char **argv) {
    int rank = atoi(argv[1]), devices = 0;
    CUDA(cudaGetDeviceCount(&devices));
    CUDA(cudaSetDevice(rank % devices));
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    if (rank == 0) {
        nvshmemx_get_uniqueid(&id);
        std::ofstream("job_id.new").write((const char *)&id, sizeof id);
        rename("job_id.new", "job_id");
    }
    while (!std::ifstream("job_id").read((char *)&id, sizeof id)) usleep(10000);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(rank, 2, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

/* A kernel that waits for other PEs needs all its blocks on the GPU at once. */
template <typename... Args>
static void launch(void (*kernel)(Args...), int blocks, int threads, Args... args) {
    void *list[] = {&args...};
    if (nvshmemx_collective_launch((const void *)kernel, blocks, threads, list, 0, stream))
        abort();
}

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    nvshmem_global_exit(77);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

static __global__ void kernel(int me, int *source, int *dest, int *junk, int *seen_dest,
        nvshmem_team_t team, int *source_2, int *dest_2) {
    if (blockIdx.x == 0) {
        nvshmemx_team_sync_block(NVSHMEM_TEAM_WORLD);
        if (me == 1) {
            __syncthreads();
            spin(5000);
        }
        __syncthreads();
        nvshmemx_int_sum_reduce_block(NVSHMEM_TEAM_WORLD, dest, source, 2);
        __syncthreads();
        device_copy(source, junk, 2 * sizeof(int), blockDim.x);
        __syncthreads();
        device_copy(seen_dest, dest, 2 * sizeof(int), blockDim.x);
        __syncthreads();
    }
    if (blockIdx.x == 1) {
        nvshmemx_team_sync_block(team);
        if (me == 0) {
            __syncthreads();
            spin(5000);
        }
        __syncthreads();
        nvshmemx_int_sum_reduce_block(team, dest_2, source_2, 2);
        __syncthreads();
    }
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    int *source = (int *)nvshmem_malloc(2 * sizeof *source);
    int *dest = (int *)nvshmem_malloc(2 * sizeof *dest);
    int *junk = (int *)nvshmem_malloc(2 * sizeof *junk);
    int *seen_dest = (int *)device_memory(2 * sizeof *seen_dest);
    nvshmem_team_t team = {};
    int *source_2 = (int *)nvshmem_malloc(2 * sizeof *source_2);
    int *dest_2 = (int *)nvshmem_malloc(2 * sizeof *dest_2);
    fill(source, 2, [](long i) { return pattern(1, me, i); });
    fill(dest, 2, [](long i) { return pattern(2, me, i); });
    fill(junk, 2, [](long i) { return pattern(3, me, i); });
    fill(source_2, 2, [](long i) { return pattern(4, me, i); });
    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));

    if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &team) != 0)
        skip("the library refused a team, as it may");

    launch(kernel, 2, 64, me, source, dest, junk, seen_dest, team, source_2, dest_2);
    CUDA(cudaStreamSynchronize(stream));

    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
    std::vector<int> host_seen_dest(2);
    copy(host_seen_dest.data(), seen_dest, 2 * sizeof *seen_dest);
    for (long i = 0; i < 2; i++)
        expect("seen_dest", i, host_seen_dest[i], pattern(1, 0, i) + pattern(1, 1, i));

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
