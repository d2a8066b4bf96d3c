/* NVSHMEM 3.5.21: a crash in nvshmem_int_broadcast.
 * PE 0 exited with status 255 in nvshmem_int_broadcast(team={0,1}, dest, source, nelems=0,
 * root=0)
 * On return each member holds the root's data; the root too, unless on an active set.
 * Written by shmemtest from case broadcast/host/pes=2,count=0 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>
#include <vector>

static int me, npes;
static cudaStream_t stream;

#define CUDA(call) check(#call, call)
static void check(const char *call, cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(status));
        _exit(2);
    }
}

static void copy(void *dest, const void *source, size_t bytes)
{
    CUDA(cudaMemcpyAsync(dest, source, bytes, cudaMemcpyDefault, stream));
    CUDA(cudaStreamSynchronize(stream));
}

/* argv[1] is this process's PE. PE 0 makes the job's id, and passes it on in a file. */
static void start(char **argv)
{
    int rank = atoi(argv[1]), devices = 0;
    CUDA(cudaGetDeviceCount(&devices));
    CUDA(cudaSetDevice(rank % devices));
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    if (rank == 0) {
        nvshmemx_get_uniqueid(&id);
        std::ofstream("job_id.new").write((const char *)&id, sizeof id);
        rename("job_id.new", "job_id");
    }
    while (!std::ifstream("job_id").read((char *)&id, sizeof id))
        usleep(10000);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(rank, 2, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

static void barrier()
{
    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
}

int main(int, char **argv)
{
    start(argv);
    me = nvshmem_my_pe();
    npes = nvshmem_n_pes();
    assert(npes == 2);

    int *source = (int *)nvshmem_malloc(sizeof *source);
    int *dest = (int *)nvshmem_malloc(sizeof *dest);
    int *junk = (int *)nvshmem_malloc(sizeof *junk);
    std::vector<int> host_source(1);
    std::vector<int> host_dest(1);
    std::vector<int> host_junk(1);
    host_source[0] = me == 0 ? 1052199374 : 1828186910;
    host_dest[0] = me == 0 ? -1099573772 : -750554825;
    host_junk[0] = me == 0 ? 1056045358 : 464898572;
    copy(source, host_source.data(), 1 * sizeof *source);
    copy(dest, host_dest.data(), 1 * sizeof *dest);
    copy(junk, host_junk.data(), 1 * sizeof *junk);
    barrier();

    nvshmem_team_sync(NVSHMEM_TEAM_WORLD);
    nvshmem_int_broadcast(NVSHMEM_TEAM_WORLD, dest, source, 0, 0);

    nvshmem_finalize();
    return 0;
}
