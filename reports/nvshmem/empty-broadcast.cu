/* NVSHMEM 3.5.21: a crash in nvshmem_int_broadcast.
 * PE 0 exited with status 255 in nvshmem_int_broadcast(team={0}, dest, source, nelems=0, root=0)
 * On return each member holds the root's data; the root too, unless on an active set.
 * Written by shmemtest from case broadcast/host/pes=1,count=0 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>
#include <vector>

static int npes;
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

template <typename T, typename Value> static void fill(T *dest, long count, Value value_at)
{
    std::vector<T> values(count);
    for (long i = 0; i < count; i++)
        values[i] = value_at(i);
    copy(dest, values.data(), count * sizeof(T));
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
    nvshmemx_set_attr_uniqueid_args(rank, 1, &id, &attributes);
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
    npes = nvshmem_n_pes();
    assert(npes == 1);

    int *source = (int *)nvshmem_malloc(sizeof *source);
    int *dest = (int *)nvshmem_malloc(sizeof *dest);
    int *junk = (int *)nvshmem_malloc(sizeof *junk);
    fill(source, 1, [](long) { return -1091732193; });
    fill(dest, 1, [](long) { return 1496122289; });
    fill(junk, 1, [](long) { return -1861900993; });
    barrier();

    nvshmem_team_sync(NVSHMEM_TEAM_WORLD);
    nvshmem_int_broadcast(NVSHMEM_TEAM_WORLD, dest, source, 0, 0);

    nvshmem_finalize();
    return 0;
}
