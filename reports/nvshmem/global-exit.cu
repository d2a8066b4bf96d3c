/* NVSHMEM 3.4.5: a wrong result from nvshmem_global_exit.
 * the job ended with status 255; expected status 40 or 41
 * Rule GEN-10: global_exit on one PE ends every PE and passes its status on.
 * Written by shmemtest from case global_exit/host/pes=2,caller=all */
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
    nvshmemx_set_attr_uniqueid_args(rank, 2, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    nvshmem_barrier_all();
    usleep(2000);
    nvshmem_global_exit(me + 40);
    nvshmem_barrier_all();

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
