/* NVSHMEM 3.5.21: a wrong result from nvshmem_double_atomic_swap.
 * PE 0: fetched[0] is 1.4043121681849297e+19, expected -168801354233140.38; it is in no PE's
 * initial data
 * Rule AMO-2: An atomic applies its operation to the target, and a fetching one returns the
 * value from just before. Compare-swap writes only on equality.
 * Written by shmemtest from case atomic/thread/pes=1,dtype=double,op=swap,words=1 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <fstream>
#include <vector>

static int me, npes, wrong;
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

/* Zeros, which both the host and kernels can read and write. */
static void *pinned_memory(size_t bytes)
{
    void *block;
    CUDA(cudaMallocHost(&block, bytes));
    return memset(block, 0, bytes);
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

static void expect(const char *name, double got, double want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s is %.20g, expected %.20g\n", me, name, got, want);
}

static __global__ void kernel(double *target, double *fetched)
{
    if (threadIdx.x >= 1)
        return;
    *fetched = nvshmem_double_atomic_swap(target, 266043035864881.88, 0);
    nvshmem_quiet();
}

int main(int, char **argv)
{
    start(argv);
    me = nvshmem_my_pe();
    npes = nvshmem_n_pes();
    assert(npes == 1);

    double *target = (double *)nvshmem_malloc(sizeof *target);
    double *fetched = (double *)pinned_memory(sizeof *fetched);
    fill(target, 1, [](long) { return -168801354233140.38; });
    barrier();

    kernel<<<1, 64, 0, stream>>>(target, fetched);
    CUDA(cudaGetLastError());
    CUDA(cudaStreamSynchronize(stream));

    barrier();
    expect("fetched", *fetched, -168801354233140.38);

    nvshmem_finalize();
    return wrong != 0;
}
