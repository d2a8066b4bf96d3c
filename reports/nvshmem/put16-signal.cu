/* NVSHMEM 3.5.21: a call of nvshmemx_put16_signal_warp does not build.
 * nvshmemx_put16_signal_warp does not compile: identifier "nvshmemx_put16_signal_warp" is
 * undefined
 * A put-with-signal delivers its source, and sets or adds to the signal.
 * Written by shmemtest from case put_signal/wave/pes=1,dtype=bits16 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <assert.h>
#include <stdint.h>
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

static __global__ void kernel(uint16_t *source, uint16_t *dest, uint16_t *junk, uint64_t *signal)
{
    if (threadIdx.x >= 32)
        return;
    nvshmemx_put16_signal_warp(dest, source, 1, signal, 0xfbe3507dedade85f, NVSHMEM_SIGNAL_SET, 0);
    __syncwarp();
    if (threadIdx.x % warpSize == 0)
        *source = *(volatile uint16_t *)(junk);
    __syncwarp();
    if (threadIdx.x % warpSize == 0)
        nvshmem_quiet();
    __syncwarp();
}

int main(int, char **argv)
{
    start(argv);
    npes = nvshmem_n_pes();
    assert(npes == 1);

    uint16_t *source = (uint16_t *)nvshmem_malloc(sizeof *source);
    uint16_t *dest = (uint16_t *)nvshmem_malloc(sizeof *dest);
    uint16_t *junk = (uint16_t *)nvshmem_malloc(sizeof *junk);
    uint64_t *signal = (uint64_t *)nvshmem_malloc(sizeof *signal);
    fill(source, 1, [](long) { return 0x599a; });
    fill(dest, 1, [](long) { return 0x9260; });
    fill(junk, 1, [](long) { return 0xe744; });
    fill(signal, 1, [](long) { return 0xdb9f6066a985cc84; });
    barrier();

    kernel<<<1, 64, 0, stream>>>(source, dest, junk, signal);
    CUDA(cudaGetLastError());
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_finalize();
    return 0;
}
