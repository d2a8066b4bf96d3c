/* NVSHMEM 3.4.5: a wrong result from nvshmem_int_sum_reduce. The check of `seen_source` fails.
 * Rule RED-2: A reduction may have the same buffer as source and destination.
 * Written by shmemtest from case reduce/host/pes=3,count=16384,in_place=yes */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>
#include <vector>

static int me, wrong;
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

template <typename T, typename Value> static void fill(T *dest, long count, Value value_at) {
    std::vector<T> values(count);
    for (long i = 0; i < count; i++) values[i] = value_at(i);
    copy(dest, values.data(), count * sizeof(T));
}

static void *device_memory(size_t bytes) {
    void *block;
    CUDA(cudaMalloc(&block, bytes));
    return block;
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
    nvshmemx_set_attr_uniqueid_args(rank, 3, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    int *source = (int *)nvshmem_malloc(16384 * sizeof *source);
    int *seen_source = (int *)device_memory(16384 * sizeof *seen_source);
    fill(source, 16384, [](long i) { return pattern(1, me, i); });
    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_team_sync(NVSHMEM_TEAM_WORLD);
    nvshmem_int_sum_reduce(NVSHMEM_TEAM_WORLD, source, source, 16384);
    copy(seen_source, source, 16384 * sizeof(int));

    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
    std::vector<int> host_seen_source(16384);
    copy(host_seen_source.data(), seen_source, 16384 * sizeof *seen_source);
    for (long i = 0; i < 16384; i++)
        expect("seen_source", i, host_seen_source[i],
                pattern(1, 0, i) + pattern(1, 1, i) + pattern(1, 2, i));

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
