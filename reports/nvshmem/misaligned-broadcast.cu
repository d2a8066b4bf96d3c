/* NVSHMEM 3.5.21: a crash in nvshmemx_int_broadcast_block.
 * PE 0 exited with status 1 in nvshmemx_int_broadcast_block(team={0}, dest, source, nelems=2,
 * root=0) (group 1)
 * Written by shmemtest from case broadcast/wg/pes=1,count=2,team=copy,workgroups=2 */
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

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    nvshmem_global_exit(77);
}

static __global__ void kernel(nvshmem_team_t team, int *source, int *dest, nvshmem_team_t team_2,
        int *source_2, int *dest_2) {
    if (blockIdx.x == 0) {
        nvshmemx_team_sync_block(team);
        __syncthreads();
        nvshmemx_int_broadcast_block(team, dest, source, 2, 0);
        __syncthreads();
    }
    if (blockIdx.x == 1) {
        nvshmemx_team_sync_block(team_2);
        __syncthreads();
        nvshmemx_int_broadcast_block(team_2, dest_2, source_2, 2, 0);
        __syncthreads();
    }
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    nvshmem_team_t team = {};
    int *source = (int *)nvshmem_malloc(2 * sizeof *source);
    int *dest = (int *)nvshmem_malloc(2 * sizeof *dest);
    nvshmem_team_t team_2 = {};
    int *source_2 = (int *)nvshmem_malloc(2 * sizeof *source_2);
    int *dest_2 = (int *)nvshmem_malloc(2 * sizeof *dest_2);

    if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team) != 0)
        skip("the library refused a team, as it may");
    if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team_2) != 0)
        skip("the library refused a team, as it may");

    launch(kernel, 2, 64, team, source, dest, team_2, source_2, dest_2);
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
