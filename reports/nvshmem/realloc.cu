/* NVSHMEM 3.4.5: a call of nvshmem_realloc does not build.
 * nvshmem_realloc is declared, but does not link
 * Written by shmemtest from case realloc/host/pes=1 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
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

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    nvshmem_global_exit(77);
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    void *block = {};

    block = nvshmem_malloc(4099);
    if (block == NULL) skip("the library refused an allocation, as it may");
    if (nvshmem_realloc(block, 65537) == NULL) skip("the library refused an allocation, as it may");
    nvshmem_barrier_all();

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
