/* NVSHMEM 3.4.5: a call of nvshmem_schar_g does not build.
 * nvshmem_schar_g is declared, but does not link: no _Z23nvshmemi_transfer_rma_gIaET_Pvi
 * Written by shmemtest from case g/thread/pes=1,dtype=schar */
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

static void start(char **) {
    CUDA(cudaSetDevice(0));
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    nvshmemx_get_uniqueid(&id);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(0, 1, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

static __global__ void kernel(signed char *source) {
    if (threadIdx.x >= 1) return;
    nvshmem_schar_g(source + 1, 0);
    nvshmem_schar_g(source + 3, 0);
    nvshmem_schar_g(source + 5, 0);
}

int main(int, char **argv) {
    start(argv);

    signed char *source = (signed char *)nvshmem_malloc(6 * sizeof *source);

    kernel<<<1, 64, 0, stream>>>(source);
    CUDA(cudaGetLastError());
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
