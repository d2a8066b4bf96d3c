/* NVSHMEM 3.5.21: a wrong result from nvshmem_long_atomic_swap.
 * PE 0: target[0] is -1461446470322310213, expected -5637558973131344965; it is in no PE's
 * initial data
 * Rule AMO-2: An atomic applies its operation to the target, and a fetching one returns the
 * value from just before. Compare-swap writes only on equality.
 * Written by shmemtest from case atomic/thread/pes=1,dtype=long,op=swap,words=1 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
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

template <typename T> static std::vector<T> fetch(const T *source, long count)
{
    std::vector<T> values(count);
    copy(values.data(), source, count * sizeof(T));
    return values;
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

static void expect(const char *name, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s is %lld, expected %lld\n", me, name, got, want);
}

static __global__ void kernel(long *target)
{
    if (threadIdx.x >= 1)
        return;
    nvshmem_long_atomic_swap(target, -5637558973131344965, 0);
    nvshmem_quiet();
}

int main(int, char **argv)
{
    start(argv);
    me = nvshmem_my_pe();
    npes = nvshmem_n_pes();
    assert(npes == 1);

    long *target = (long *)nvshmem_malloc(sizeof *target);
    fill(target, 1, [](long) { return -1461446470487754301; });
    barrier();

    kernel<<<1, 64, 0, stream>>>(target);
    CUDA(cudaGetLastError());
    CUDA(cudaStreamSynchronize(stream));

    barrier();
    auto host_target = fetch(target, 1);
    expect("target", host_target[0], -5637558973131344965);

    nvshmem_finalize();
    return wrong != 0;
}
