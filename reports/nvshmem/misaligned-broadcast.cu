/* NVSHMEM 3.5.21: a crash in nvshmemx_int_broadcast_block.
 * PE 0 exited with status 1 in nvshmemx_int_broadcast_block(team={0}, dest, source, nelems=2,
 * root=0) (group 1)
 * On return each member holds the root's data; the root too, unless on an active set.
 * Written by shmemtest from case broadcast/wg/pes=1,count=2,team=copy,workgroups=2 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>
#include <vector>

static int me, npes;
static cudaStream_t stream;

#define CUDA(call) check(#call, call)
static void check(const char *call, cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(status));
        _exit(2);
    }
}

static void copy(void *dest, const void *source, size_t bytes)
{
    CUDA(cudaMemcpyAsync(dest, source, bytes, cudaMemcpyDefault, stream));
    CUDA(cudaStreamSynchronize(stream));
}

template <typename T, typename Value> static void fill(T *dest, long count, Value value_at)
{
    std::vector<T> values(count);
    for (long i = 0; i < count; i++)
        values[i] = value_at(i);
    copy(dest, values.data(), count * sizeof(T));
}

/* By `threads` threads, past the caches, and from the end: that is where late data shows. */
static __device__ void device_copy(void *dest, const void *source, long bytes, int threads)
{
    for (long i = bytes - 1 - threadIdx.x % threads; i >= 0; i -= threads)
        ((char *)dest)[i] = ((const volatile char *)source)[i];
}

/* argv[1] is this process's PE. PE 0 makes the job's id, and passes it on in a file. */
static void start(char **argv)
{
    int rank = atoi(argv[1]), devices = 0;
    CUDA(cudaGetDeviceCount(&devices));
    CUDA(cudaSetDevice(rank % devices));
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    if (rank == 0) {
        nvshmemx_get_uniqueid(&id);
        std::ofstream("job_id.new").write((const char *)&id, sizeof id);
        rename("job_id.new", "job_id");
    }
    while (!std::ifstream("job_id").read((char *)&id, sizeof id))
        usleep(10000);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(rank, 1, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

static void barrier()
{
    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
}

/* A kernel that waits for other PEs needs all its blocks on the GPU at once. */
template <typename... Args>
static void launch(void (*kernel)(Args...), int blocks, int threads, Args... args)
{
    void *list[] = {&args...};
    if (nvshmemx_collective_launch((const void *)kernel, blocks, threads, list, 0, stream))
        abort();
}

static void skip(const char *reason)
{
    fprintf(stderr, "PE %d: nothing was tested: %s\n", me, reason);
    nvshmem_global_exit(0);
}

static const int source_at_first[] = {-1056404645, 1247155725};

static const int dest_at_first[] = {1094171583, 217471323};

static const int junk_at_first[] = {968698994, 2146409604};

static const int source_2_at_first[] = {1388455170, 2101352240};

static const int dest_2_at_first[] = {-801658035, 1836169230};

static const int junk_2_at_first[] = {-289621193, -2087957492};

static __global__ void kernel(nvshmem_team_t team, int *source, int *dest, int *junk,
        nvshmem_team_t team_2, int *source_2, int *dest_2, int *junk_2)
{
    if (blockIdx.x == 0) {
        nvshmemx_team_sync_block(team);
        __syncthreads();
        nvshmemx_int_broadcast_block(team, dest, source, 2, 0);
        __syncthreads();
        device_copy(source, junk, 2 * sizeof(int), blockDim.x);
        __syncthreads();
    }
    if (blockIdx.x == 1) {
        nvshmemx_team_sync_block(team_2);
        __syncthreads();
        nvshmemx_int_broadcast_block(team_2, dest_2, source_2, 2, 0);
        __syncthreads();
        device_copy(source_2, junk_2, 2 * sizeof(int), blockDim.x);
        __syncthreads();
    }
}

int main(int, char **argv)
{
    start(argv);
    me = nvshmem_my_pe();
    npes = nvshmem_n_pes();
    assert(npes == 1);

    nvshmem_team_t team = {};
    int *source = (int *)nvshmem_malloc(2 * sizeof *source);
    int *dest = (int *)nvshmem_malloc(2 * sizeof *dest);
    int *junk = (int *)nvshmem_malloc(2 * sizeof *junk);
    nvshmem_team_t team_2 = {};
    int *source_2 = (int *)nvshmem_malloc(2 * sizeof *source_2);
    int *dest_2 = (int *)nvshmem_malloc(2 * sizeof *dest_2);
    int *junk_2 = (int *)nvshmem_malloc(2 * sizeof *junk_2);
    fill(source, 2, [](long i) { return source_at_first[i]; });
    fill(dest, 2, [](long i) { return dest_at_first[i]; });
    fill(junk, 2, [](long i) { return junk_at_first[i]; });
    fill(source_2, 2, [](long i) { return source_2_at_first[i]; });
    fill(dest_2, 2, [](long i) { return dest_2_at_first[i]; });
    fill(junk_2, 2, [](long i) { return junk_2_at_first[i]; });
    barrier();

    if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team) != 0)
        skip("the library refused a team, as it may");
    if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team_2) != 0)
        skip("the library refused a team, as it may");

    launch(kernel, 2, 64, team, source, dest, junk, team_2, source_2, dest_2, junk_2);
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_team_destroy(team);
    nvshmem_team_destroy(team_2);

    nvshmem_finalize();
    return 0;
}
