/* NVSHMEM 3.4.5: a call of nvshmem_longlong_atomic_fetch_add does not build.
 * nvshmem_longlong_atomic_fetch_add is declared, but does not link
 * Written by shmemtest from case atomic/thread/pes=1,dtype=longlong,words=1 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
#include <unistd.h>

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

static void start(char **) {
    CUDA(cudaSetDevice(0));
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    nvshmemx_get_uniqueid(&id);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(0, 1, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

static __global__ void kernel(long long *target) {
    if (threadIdx.x >= 1) return;
    nvshmem_longlong_atomic_fetch_add(target, 441125303159075499, 0);
    nvshmem_quiet();
}

int main(int, char **argv) {
    start(argv);

    long long *target = (long long *)nvshmem_malloc(sizeof *target);
    store<long long>(target, -4552255255726451869);

    kernel<<<1, 64, 0, stream>>>(target);
    CUDA(cudaGetLastError());
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
