/* NVSHMEM 3.4.5: a wrong result from nvshmem_signal_wait_until.
 * The check of `seen_dest_2` fails.
 * Rule SIG-1: Once the signal of a put-with-signal is seen, all data of that call has arrived.
 * Written by shmemtest from case reread/thread/pes=2 */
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

template <typename T> static void store(T *dest, T value) { copy(dest, &value, sizeof value); }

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

/* From the end, which the last of `threads` threads takes: libraries begin with the first. */
static __device__ void shared_copy(void *dest, const void *source, long bytes, int threads) {
    for (long i = bytes - threads + (int)threadIdx.x % threads; i >= 0; i -= threads)
        ((char *)dest)[i] = ((const char *)source)[i];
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

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

static __global__ void kernel(int me, uint64_t *signal, int *source, int *dest, int *seen_dest,
        int *seen_dest_2) {
    if (threadIdx.x == 0)
        nvshmem_sync_all();
    if (me == 1)
        shared_copy(seen_dest, dest, 16 * sizeof(int), blockDim.x);
    if (threadIdx.x == 0)
        nvshmem_sync_all();
    if (me == 0) {
        if (threadIdx.x == 0)
            nvshmem_int_put_signal(dest, source, 16, signal, 1, NVSHMEM_SIGNAL_SET, 1);
        if (threadIdx.x == 0)
            nvshmem_quiet();
    } else {
        if (threadIdx.x == 0)
            nvshmem_signal_wait_until(signal, NVSHMEM_CMP_EQ, 1);
        shared_copy(seen_dest_2, dest, 16 * sizeof(int), blockDim.x);
    }
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    uint64_t *signal = (uint64_t *)nvshmem_malloc(sizeof *signal);
    int *source = (int *)nvshmem_malloc(16 * sizeof *source);
    int *dest = (int *)nvshmem_malloc(16 * sizeof *dest);
    int *seen_dest = (int *)device_memory(16 * sizeof *seen_dest);
    int *seen_dest_2 = (int *)device_memory(16 * sizeof *seen_dest_2);
    store<uint64_t>(signal, 0);
    fill(source, 16, [](long i) { return pattern(1, me, i); });
    fill(dest, 16, [](long i) { return pattern(2, me, i); });
    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));

    launch(kernel, 1, 1, me, signal, source, dest, seen_dest, seen_dest_2);
    CUDA(cudaStreamSynchronize(stream));

    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
    std::vector<int> host_seen_dest_2(16);
    copy(host_seen_dest_2.data(), seen_dest_2, 16 * sizeof *seen_dest_2);
    if (me == 1) {
        for (long i = 0; i < 16; i++)
            expect("seen_dest_2", i, host_seen_dest_2[i], pattern(1, 0, i));
    }

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
