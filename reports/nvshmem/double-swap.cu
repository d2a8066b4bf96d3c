/* NVSHMEM 3.4.5: a wrong result from nvshmem_double_atomic_swap. The check of `fetched` fails.
 * Rule AMO-2: An atomic applies its operation to the target, and a fetching one returns the
 * value from just before. Compare-swap writes only on equality.
 * Written by shmemtest from case atomic/thread/pes=1,dtype=double,op=swap,threads=1,words=1 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

template <typename T> static void store(T *dest, T value) { copy(dest, &value, sizeof value); }

/* Zeros, which both the host and kernels can read and write. */
static void *pinned_memory(size_t bytes) {
    void *block;
    CUDA(cudaMallocHost(&block, bytes));
    return memset(block, 0, bytes);
}

static void start(char **) {
    CUDA(cudaSetDevice(0));
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    nvshmemx_get_uniqueid(&id);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(0, 1, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

static void expect(const char *name, double got, double want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %.20g, expected %.20g\n", me, name, got, want);
}

static __global__ void kernel(double *target, double *fetched) {
    *fetched = nvshmem_double_atomic_swap(target, 11541632331581.125, 0);
    nvshmem_quiet();
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    double *target = (double *)nvshmem_malloc(sizeof *target);
    double *fetched = (double *)pinned_memory(sizeof *fetched);
    store<double>(target, 14224138161829.625);

    kernel<<<1, 1, 0, stream>>>(target, fetched);
    CUDA(cudaGetLastError());
    CUDA(cudaStreamSynchronize(stream));

    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
    expect("fetched", *fetched, 14224138161829.625);

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
