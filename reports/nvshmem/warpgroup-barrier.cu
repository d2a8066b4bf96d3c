/* NVSHMEM 3.4.5: a call of nvshmemx_barrier_warpgroup does not build.
 * nvshmemx_barrier_warpgroup is declared, but does not link: no
 * _Z23nvshmemi_transfer_quietIL13threadgroup_t2EEvb
 * Written by shmemtest from case warpgroup_barrier/wg/pes=1,late=nobody,rounds=1 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int me;
static cudaStream_t stream;

#define CUDA(call) check(#call, call)
static void check(const char *call, cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(status));
    _exit(2);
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

/* A kernel that waits for other PEs needs all its blocks on the GPU at once. */
template <typename... Args>
static void launch(void (*kernel)(Args...), int blocks, int threads, Args... args) {
    void *list[] = {&args...};
    if (nvshmemx_collective_launch((const void *)kernel, blocks, threads, list, 0, stream))
        abort();
}

static __global__ void kernel(int me) {
    nvshmemx_barrier_warpgroup(NVSHMEM_TEAM_WORLD);
    __syncthreads();
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    launch(kernel, 1, 128, me);
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
