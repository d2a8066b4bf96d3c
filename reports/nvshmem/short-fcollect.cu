/* NVSHMEM 3.4.5: a crash in nvshmemx_short_fcollect_block.
 * PE 1 exited with status 1 in nvshmemx_short_fcollect_block(team={0,1}, dest, source+1,
 * nelems=4)
 * Written by shmemtest from case allgather/wg/pes=2,count=4,dtype=short,source_offset=1 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>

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
    nvshmemx_set_attr_uniqueid_args(rank, 2, &id, &attributes);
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

static __global__ void kernel(short *source, short *dest) {
    nvshmemx_team_sync_block(NVSHMEM_TEAM_WORLD);
    __syncthreads();
    nvshmemx_short_fcollect_block(NVSHMEM_TEAM_WORLD, dest, source + 1, 4);
    __syncthreads();
}

int main(int, char **argv) {
    start(argv);

    short *source = (short *)nvshmem_malloc(5 * sizeof *source);
    short *dest = (short *)nvshmem_malloc(8 * sizeof *dest);

    launch(kernel, 1, 64, source, dest);
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
