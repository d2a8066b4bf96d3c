/* NVSHMEM 3.4.5: a crash in nvshmem_int_broadcast.
 * PE 0 exited with status 255 in nvshmem_int_broadcast(team={0}, dest, source, nelems=0, root=0)
 * Written by shmemtest from case broadcast/host/pes=1,count=0 */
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

int main(int, char **argv) {
    start(argv);

    int *source = (int *)nvshmem_malloc(sizeof *source);
    int *dest = (int *)nvshmem_malloc(sizeof *dest);

    nvshmem_team_sync(NVSHMEM_TEAM_WORLD);
    nvshmem_int_broadcast(NVSHMEM_TEAM_WORLD, dest, source, 0, 0);

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
