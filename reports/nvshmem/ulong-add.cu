/* NVSHMEM 3.5.21: a wrong result from nvshmem_ulong_atomic_fetch_add.
 * PE 0: target[0] is 15471198631212790286, expected 6692270235349856782; it is in no PE's
 * initial data
 * Rule AMO-2: An atomic applies its operation to the target, and a fetching one returns the
 * value from just before. Compare-swap writes only on equality.
 * Written by shmemtest from case atomic/thread/pes=1,words=1 */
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

static void expect(const char *name, unsigned long long got, unsigned long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s is %#llx, expected %#llx\n", me, name, got, want);
}

static __global__ void kernel(unsigned long *target)
{
    if (threadIdx.x >= 1)
        return;
    nvshmem_ulong_atomic_fetch_add(target, 0x862afb233e3de0b8, 0);
    nvshmem_quiet();
}

int main(int, char **argv)
{
    start(argv);
    me = nvshmem_my_pe();
    npes = nvshmem_n_pes();
    assert(npes == 1);

    unsigned long *target = (unsigned long *)nvshmem_malloc(sizeof *target);
    fill(target, 1, [](long) { return 0xd6b4bd2f28b4d156; });
    barrier();

    kernel<<<1, 64, 0, stream>>>(target);
    CUDA(cudaGetLastError());
    CUDA(cudaStreamSynchronize(stream));

    barrier();
    auto host_target = fetch(target, 1);
    expect("target", host_target[0], 0x5cdfb85266f2b20e);

    nvshmem_finalize();
    return wrong != 0;
}
