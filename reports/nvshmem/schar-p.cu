/* NVSHMEM 3.5.21: a call of nvshmem_schar_p does not build.
 * nvshmem_schar_p is declared, but does not link: no _Z23nvshmemi_transfer_rma_pIaEvPvT_ii
 * p stores one value, and touches neither of its neighbours.
 * Written by shmemtest from case p/thread/pes=1,dtype=schar */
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

static const signed char dest_at_first[] = {7, -19, -39, 31, -66, 82};

static __global__ void kernel(signed char *dest)
{
    if (threadIdx.x >= 1)
        return;
    nvshmem_schar_p(dest + 1, 30, 0);
    nvshmem_schar_p(dest + 3, -83, 0);
    nvshmem_schar_p(dest + 5, -19, 0);
    nvshmem_quiet();
}

int main(int, char **argv)
{
    start(argv);
    npes = nvshmem_n_pes();
    assert(npes == 1);

    signed char *dest = (signed char *)nvshmem_malloc(6 * sizeof *dest);
    fill(dest, 6, [](long i) { return dest_at_first[i]; });
    barrier();

    kernel<<<1, 64, 0, stream>>>(dest);
    CUDA(cudaGetLastError());
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_finalize();
    return 0;
}
