/* NVSHMEM 3.4.5: a wrong result from nvshmemx_uint32_prod_reduce_block.
 * The check of `seen_dest` fails.
 * Rule RED-1: A reduction gives every member the element-wise result over all members.
 * Written by shmemtest from case reduce/wg/pes=2,count=2,dtype=uint32,op=prod,threads=1 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdint.h>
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

/* By `threads` threads, past the caches, and from the end: that is where late data shows. */
static __device__ void device_copy(void *dest, const void *source, long bytes, int threads) {
    for (long i = bytes - 1 - threadIdx.x % threads; i >= 0; i -= threads)
        ((char *)dest)[i] = ((const volatile char *)source)[i];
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

static void expect(const char *name, long i, unsigned long long got, unsigned long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %#llx, expected %#llx\n", me, name, i, got, want);
}

static const uint32_t source_at_first[][2] = { /* by PE */ {0xdac7467, 0x260a9e5}, {2, 3}};

static const uint32_t dest_at_first[][2] = { /* by PE */
    {0x53c12383, 0x4bb1956f},
    {0x54675410, 0x1e02668a},
};

static const uint32_t junk_at_first[][2] = { /* by PE */
    {0x4aa3a7f, 0xe79d4a96},
    {0xcbb5ca7, 0xfe095665},
};

static __global__ void kernel(uint32_t *source, uint32_t *dest, uint32_t *junk,
        uint32_t *seen_dest) {
    nvshmemx_team_sync_block(NVSHMEM_TEAM_WORLD);
    __syncthreads();
    nvshmemx_uint32_prod_reduce_block(NVSHMEM_TEAM_WORLD, dest, source, 2);
    __syncthreads();
    device_copy(source, junk, 2 * sizeof(uint32_t), blockDim.x);
    __syncthreads();
    device_copy(seen_dest, dest, 2 * sizeof(uint32_t), blockDim.x);
    __syncthreads();
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    uint32_t *source = (uint32_t *)nvshmem_malloc(2 * sizeof *source);
    uint32_t *dest = (uint32_t *)nvshmem_malloc(2 * sizeof *dest);
    uint32_t *junk = (uint32_t *)nvshmem_malloc(2 * sizeof *junk);
    uint32_t *seen_dest = (uint32_t *)device_memory(2 * sizeof *seen_dest);
    fill(source, 2, [](long i) { return source_at_first[me][i]; });
    fill(dest, 2, [](long i) { return dest_at_first[me][i]; });
    fill(junk, 2, [](long i) { return junk_at_first[me][i]; });
    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));

    launch(kernel, 1, 1, source, dest, junk, seen_dest);
    CUDA(cudaStreamSynchronize(stream));

    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
    std::vector<uint32_t> host_seen_dest(2);
    copy(host_seen_dest.data(), seen_dest, 2 * sizeof *seen_dest);
    for (long i = 0; i < 2; i++)
        expect("seen_dest", i, host_seen_dest[i], source_at_first[0][i] * source_at_first[1][i]);

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
