/* NVSHMEM 3.5.21: a wrong result from nvshmemx_int_sum_reduce_block.
 * PE 0: dest[0] is 783298626, expected 1102613536 (2 of 2 wrong); it is in no PE's initial data
 * Rule RED-1: A reduction gives every member the element-wise result over all members.
 * Written by shmemtest from case crossed_teams/wg/pes=2 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <assert.h>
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

/* By `threads` threads, past the caches, and from the end: that is where late data shows. */
static __device__ void device_copy(void *dest, const void *source, long bytes, int threads)
{
    for (long i = bytes - 1 - threadIdx.x % threads; i >= 0; i -= threads)
        ((char *)dest)[i] = ((const volatile char *)source)[i];
}

static __device__ void spin(long microseconds) /* at about 2 GHz */
{
    for (long long start = clock64(); clock64() - start < 2000 * microseconds;)
        continue;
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

/* A kernel that waits for other PEs needs all its blocks on the GPU at once. */
template <typename... Args>
static void launch(void (*kernel)(Args...), int blocks, int threads, Args... args)
{
    void *list[] = {&args...};
    if (nvshmemx_collective_launch((const void *)kernel, blocks, threads, list, 0, stream))
        abort();
}

static void expect(const char *name, long i, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

static void skip(const char *reason)
{
    fprintf(stderr, "PE %d: nothing was tested: %s\n", me, reason);
    nvshmem_global_exit(0);
}

static const int source_at_first[][2] = { /* by PE */
    {933949669, -578438461},
    {168663867, -720894926},
};

static const int source_2_at_first[][2] = { /* by PE */
    {-898707116, 1053699443},
    {-150651043, -8761635},
};

static const int dest_at_first[][2] = { /* by PE */
    {-1342475556, 1907829590},
    {-1567316656, -1307957074},
};

static const int junk_at_first[][2] = { /* by PE */
    {397384085, -1665198251},
    {1279989421, -821800252},
};

static const int dest_2_at_first[][2] = { /* by PE */
    {-1525095788, -319252555},
    {-1682827233, -1918048199},
};

static const int junk_2_at_first[][2] = { /* by PE */
    {-1561038307, 1422932924},
    {1617374684, 384543257},
};

static __global__ void kernel(int me, int *source, int *dest, int *junk, int *seen_dest,
        nvshmem_team_t team, int *source_2, int *dest_2, int *junk_2, int *seen_dest_2)
{
    if (blockIdx.x == 0) {
        nvshmemx_team_sync_block(NVSHMEM_TEAM_WORLD);
        if (me == 1) {
            __syncthreads();
            spin(5000);
        }
        __syncthreads();
        nvshmemx_int_sum_reduce_block(NVSHMEM_TEAM_WORLD, dest, source, 2);
        __syncthreads();
        device_copy(source, junk, 2 * sizeof(int), blockDim.x);
        __syncthreads();
        device_copy(seen_dest, dest, 2 * sizeof(int), blockDim.x);
        __syncthreads();
    }
    if (blockIdx.x == 1) {
        nvshmemx_team_sync_block(team);
        if (me == 0) {
            __syncthreads();
            spin(5000);
        }
        __syncthreads();
        nvshmemx_int_sum_reduce_block(team, dest_2, source_2, 2);
        __syncthreads();
        device_copy(source_2, junk_2, 2 * sizeof(int), blockDim.x);
        __syncthreads();
        device_copy(seen_dest_2, dest_2, 2 * sizeof(int), blockDim.x);
        __syncthreads();
    }
}

int main(int, char **argv)
{
    start(argv);
    me = nvshmem_my_pe();
    npes = nvshmem_n_pes();
    assert(npes == 2);

    int *source = (int *)nvshmem_malloc(2 * sizeof *source);
    int *dest = (int *)nvshmem_malloc(2 * sizeof *dest);
    int *junk = (int *)nvshmem_malloc(2 * sizeof *junk);
    int *seen_dest = (int *)device_memory(2 * sizeof *seen_dest);
    nvshmem_team_t team = {};
    int *source_2 = (int *)nvshmem_malloc(2 * sizeof *source_2);
    int *dest_2 = (int *)nvshmem_malloc(2 * sizeof *dest_2);
    int *junk_2 = (int *)nvshmem_malloc(2 * sizeof *junk_2);
    int *seen_dest_2 = (int *)device_memory(2 * sizeof *seen_dest_2);
    fill(source, 2, [](long i) { return source_at_first[me][i]; });
    fill(dest, 2, [](long i) { return dest_at_first[me][i]; });
    fill(junk, 2, [](long i) { return junk_at_first[me][i]; });
    fill(source_2, 2, [](long i) { return source_2_at_first[me][i]; });
    fill(dest_2, 2, [](long i) { return dest_2_at_first[me][i]; });
    fill(junk_2, 2, [](long i) { return junk_2_at_first[me][i]; });
    barrier();

    if (nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &team) != 0)
        skip("the library refused a team, as it may");

    launch(kernel, 2, 64, me, source, dest, junk, seen_dest, team, source_2, dest_2, junk_2,
            seen_dest_2);
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_team_destroy(team);

    barrier();
    auto host_dest = fetch(dest, 2);
    auto host_seen_dest = fetch(seen_dest, 2);
    auto host_dest_2 = fetch(dest_2, 2);
    auto host_seen_dest_2 = fetch(seen_dest_2, 2);
    for (long i = 0; i < 2; i++)
        expect("seen_dest", i, host_seen_dest[i], source_at_first[0][i] + source_at_first[1][i]);
    for (long i = 0; i < 2; i++)
        expect("dest", i, host_dest[i], source_at_first[0][i] + source_at_first[1][i]);
    for (long i = 0; i < 2; i++)
        expect("seen_dest_2", i, host_seen_dest_2[i],
                source_2_at_first[0][i] + source_2_at_first[1][i]);
    for (long i = 0; i < 2; i++)
        expect("dest_2", i, host_dest_2[i], source_2_at_first[0][i] + source_2_at_first[1][i]);

    nvshmem_finalize();
    return wrong != 0;
}
