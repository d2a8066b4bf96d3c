/* NVSHMEM 3.5.21: a wrong result from nvshmem_int_sum_reduce.
 * PE 0: source[0] is 728884208, expected 757637239 (16384 of 16384 wrong); it is in no PE's
 * initial data
 * Rule RED-2: A reduction may have the same buffer as source and destination.
 * Written by shmemtest from case reduce/host/pes=3,count=16384,in_place=yes */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>
#include <vector>

static int me, npes, wrong;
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

template <typename T> static std::vector<T> fetch(const T *source, long count)
{
    std::vector<T> values(count);
    copy(values.data(), source, count * sizeof(T));
    return values;
}

static void *device_memory(size_t bytes)
{
    void *block;
    CUDA(cudaMalloc(&block, bytes));
    return block;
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
    nvshmemx_set_attr_uniqueid_args(rank, 3, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

static void barrier()
{
    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
}

static void expect(const char *name, long i, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

/* Test data is a hash of the buffer, PE and index: x_on(pe, i) is what a PE first has in x[i]. */
static uint64_t mix(uint64_t x, int shift)
{
    x *= 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
    return x ^ x >> shift;
}
static uint64_t derive(uint64_t key, int salt) { return mix(key + salt + 1, 29); }
static uint64_t noise(uint64_t key, long i) { return mix((key >> 1) + i, 32); }

static int source_on(int pe, long i)
{
    const uint64_t key = 0x7ea3613edb9d5583, own = derive(key, pe);
    return (int)(noise(own, i / 2) >> i % 2 * 32) >> 2;
}

int main(int, char **argv)
{
    start(argv);
    me = nvshmem_my_pe();
    npes = nvshmem_n_pes();
    assert(npes == 3);

    int *source = (int *)nvshmem_malloc(16384 * sizeof *source);
    int *seen_source = (int *)device_memory(16384 * sizeof *seen_source);
    fill(source, 16384, [](long i) { return source_on(me, i); });
    barrier();

    nvshmem_team_sync(NVSHMEM_TEAM_WORLD);
    nvshmem_int_sum_reduce(NVSHMEM_TEAM_WORLD, source, source, 16384);
    copy(seen_source, source, 16384 * sizeof(int));

    barrier();
    auto host_source = fetch(source, 16384);
    auto host_seen_source = fetch(seen_source, 16384);
    for (long i = 0; i < 16384; i++)
        expect("seen_source", i, host_seen_source[i],
                source_on(0, i) + source_on(1, i) + source_on(2, i));
    for (long i = 0; i < 16384; i++)
        expect("source", i, host_source[i], source_on(0, i) + source_on(1, i) + source_on(2, i));

    nvshmem_finalize();
    return wrong != 0;
}
