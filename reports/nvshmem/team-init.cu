/* NVSHMEM 3.4.5: a crash in nvshmem_int_fcollect.
 * PE 1 exited with status 255 in nvshmem_int_fcollect(team={0,1,2}, dest, source, nelems=3)
 * Written by shmemtest from case team_init/host/pes=3 */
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

static void copy(void *dest, const void *source, size_t bytes) {
    CUDA(cudaMemcpyAsync(dest, source, bytes, cudaMemcpyDefault, stream));
    CUDA(cudaStreamSynchronize(stream));
}

template <typename T> static void store(T *dest, T value) { copy(dest, &value, sizeof value); }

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
    nvshmemx_set_attr_uniqueid_args(rank, 3, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    nvshmem_team_t team = {};
    long id = {};
    long *shown = (long *)nvshmem_malloc(sizeof *shown);
    long result = {};
    int *source = (int *)nvshmem_malloc(3 * sizeof *source);
    int *dest = (int *)nvshmem_malloc(9 * sizeof *dest);
    store<long>(shown, me == 0 ? 4772238545362253358 : me == 1 ? -5769186968974189405 :
            9022079590667329368);
    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));

    if (me == 0) {
        nvshmemx_team_get_uniqueid((nvshmemx_team_uniqueid_t *)&id);
        nvshmem_long_p(shown, id, 0);
    }
    nvshmem_barrier_all();
    result = nvshmem_long_g(shown, 0);
    [&] { nvshmem_team_config_t by_id = NVSHMEM_TEAM_CONFIG_INITIALIZER; by_id.uniqueid =
            result; return nvshmemx_team_init(&team, &by_id, NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID, 3,
            me); }();
    nvshmem_int_fcollect(team, dest, source, 3);
    nvshmem_team_destroy(team);
    nvshmem_barrier_all();

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
