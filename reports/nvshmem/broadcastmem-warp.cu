/* NVSHMEM 3.5.21: a call of nvshmemx_broadcastmem_warp does not build.
 * nvshmemx_broadcastmem_warp does not compile: too many arguments in function call
 * On return each member holds the root's data; the root too, unless on an active set.
 * Written by shmemtest from case broadcast/wave/pes=1,dtype=mem */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>
#include <vector>

static int npes;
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

static __global__ void kernel(unsigned char *source, unsigned char *dest, unsigned char *junk)
{
    if (threadIdx.x >= 32)
        return;
    nvshmemx_team_sync_warp(NVSHMEM_TEAM_WORLD);
    __syncwarp();
    nvshmemx_broadcastmem_warp(NVSHMEM_TEAM_WORLD, dest, source, 1, 0);
    __syncwarp();
    if (threadIdx.x % warpSize == 0)
        *source = *(volatile unsigned char *)(junk);
    __syncwarp();
}

int main(int, char **argv)
{
    start(argv);
    npes = nvshmem_n_pes();
    assert(npes == 1);

    unsigned char *source = (unsigned char *)nvshmem_malloc(sizeof *source);
    unsigned char *dest = (unsigned char *)nvshmem_malloc(sizeof *dest);
    unsigned char *junk = (unsigned char *)nvshmem_malloc(sizeof *junk);
    fill(source, 1, [](long) { return 155; });
    fill(dest, 1, [](long) { return 142; });
    fill(junk, 1, [](long) { return 89; });
    barrier();

    launch(kernel, 1, 64, source, dest, junk);
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_finalize();
    return 0;
}
