/* NVSHMEM 3.4.5: a crash in nvshmemx_int_fcollect_block.
 * PE 2 exited with status 1 in nvshmemx_int_fcollect_block(team={0,2}, dest+1, source,
 * nelems=64) (group 0), nvshmemx_int_fcollect_block(team={0,2}, dest+1, source, nelems=64)
 * (group 1), nvshmemx_int_fcollect_block(team={0,2}, dest+1, source, nelems=64) (group 2),
 * nvshmemx_int_fcollect_block(team={0,2}, dest+1, source, nelems=64) (group 3)
 * Written by shmemtest from case
 * allgather/wg/pes=4,count=64,dest_offset=1,team=even,workgroups=4 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>

static int me;
static cudaStream_t stream;

#define CUDA(call) check(#call, call)
static void check(const char *call, cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(status));
    _exit(2);
}

/* argv[1] is this process's PE. PE 0 makes the job's id, and passes it on in a file. */
static void start(char **argv) {
    int rank = atoi(argv[1]), devices = 0;
    CUDA(cudaGetDeviceCount(&devices));
    CUDA(cudaSetDevice(rank % devices));
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    if (rank == 0) {
        nvshmemx_get_uniqueid(&id);
        std::ofstream("job_id.new").write((const char *)&id, sizeof id);
        rename("job_id.new", "job_id");
    }
    while (!std::ifstream("job_id").read((char *)&id, sizeof id)) usleep(10000);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(rank, 4, &id, &attributes);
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

static __global__ void kernel(int me, nvshmem_team_t team, int *source, int *dest,
        nvshmem_team_t team_2, int *source_2, int *dest_2, nvshmem_team_t team_3, int *source_3,
        int *dest_3, nvshmem_team_t team_4, int *source_4, int *dest_4) {
    if (blockIdx.x == 0) {
        if (me % 2 == 0) {
            nvshmemx_team_sync_block(team);
            __syncthreads();
            nvshmemx_int_fcollect_block(team, dest + 1, source, 64);
            __syncthreads();
        }
    }
    if (blockIdx.x == 1) {
        if (me % 2 == 0) {
            nvshmemx_team_sync_block(team_2);
            __syncthreads();
            nvshmemx_int_fcollect_block(team_2, dest_2 + 1, source_2, 64);
            __syncthreads();
        }
    }
    if (blockIdx.x == 2) {
        if (me % 2 == 0) {
            nvshmemx_team_sync_block(team_3);
            __syncthreads();
            nvshmemx_int_fcollect_block(team_3, dest_3 + 1, source_3, 64);
            __syncthreads();
        }
    }
    if (blockIdx.x == 3) {
        if (me % 2 == 0) {
            nvshmemx_team_sync_block(team_4);
            __syncthreads();
            nvshmemx_int_fcollect_block(team_4, dest_4 + 1, source_4, 64);
            __syncthreads();
        }
    }
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    nvshmem_team_t team = {};
    int *source = (int *)nvshmem_malloc(64 * sizeof *source);
    int *dest = (int *)nvshmem_malloc(129 * sizeof *dest);
    nvshmem_team_t team_2 = {};
    int *source_2 = (int *)nvshmem_malloc(64 * sizeof *source_2);
    int *dest_2 = (int *)nvshmem_malloc(129 * sizeof *dest_2);
    nvshmem_team_t team_3 = {};
    int *source_3 = (int *)nvshmem_malloc(64 * sizeof *source_3);
    int *dest_3 = (int *)nvshmem_malloc(129 * sizeof *dest_3);
    nvshmem_team_t team_4 = {};
    int *source_4 = (int *)nvshmem_malloc(64 * sizeof *source_4);
    int *dest_4 = (int *)nvshmem_malloc(129 * sizeof *dest_4);

    if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 2, 2, NULL, 0, &team) != 0)
        skip("the library refused a team, as it may");
    if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 2, 2, NULL, 0, &team_2) != 0)
        skip("the library refused a team, as it may");
    if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 2, 2, NULL, 0, &team_3) != 0)
        skip("the library refused a team, as it may");
    if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 2, 2, NULL, 0, &team_4) != 0)
        skip("the library refused a team, as it may");

    launch(kernel, 4, 64, me, team, source, dest, team_2, source_2, dest_2, team_3, source_3,
            dest_3, team_4, source_4, dest_4);
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
