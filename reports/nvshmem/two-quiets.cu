/* NVSHMEM 3.4.5 and 3.9.1: a quiet on a second stream does not wait for its non-blocking get.
 * The check of `seen_dest` or `seen_dest_2` should fail.
 * Written by shmemtest from case get/stream/pes=2,call=get_nbi,count=4099,streams=2 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>
#include <vector>

static int me, npes, wrong;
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

static cudaStream_t streams[2];

/* What follows is queued on this stream. */
static void use_stream(int number) {
    if (!streams[0])
        streams[0] = stream;
    if (!streams[number])
        CUDA(cudaStreamCreateWithFlags(&streams[number], cudaStreamNonBlocking));
    stream = streams[number];
}

/* The stream in use waits for all that has been queued on that one. */
static void wait_for_stream(int number) {
    static cudaEvent_t event;
    if (!event)
        CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CUDA(cudaEventRecord(event, streams[number]));
    CUDA(cudaStreamWaitEvent(stream, event, 0));
}

static __device__ void spin(long microseconds) /* at about 2 GHz */
{
    for (long long start = clock64(); clock64() - start < 2000 * microseconds;) continue;
}
static __global__ void spin_kernel(long microseconds) { spin(microseconds); }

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

static void expect(const char *name, long i, unsigned long long got, unsigned long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %#llx, expected %#llx\n", me, name, i, got, want);
}

/* Test data is a hash of the buffer, PE and index: x_on(pe, i) is what a PE first has in x[i]. */
static uint64_t mix(uint64_t x, int shift) {
    x *= 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
    return x ^ x >> shift;
}
static uint64_t derive(uint64_t key, int salt) { return mix(key + salt + 1, 29); }
static uint64_t noise(uint64_t key, long i) { return mix((key >> 1) + i, 32); }

static unsigned char source_on(int pe, long i) {
    return (unsigned char)(noise(derive(0x71cb671955d0874a, pe), i / 8) >> i % 8 * 8);
}

static unsigned char source_2_on(int pe, long i) {
    return (unsigned char)(noise(derive(0x17206a06b10ac232, pe), i / 8) >> i % 8 * 8);
}

static unsigned char dest_on(int pe, long i) {
    return (unsigned char)(noise(derive(0x4e40c2a4672c492, pe), i / 8) >> i % 8 * 8);
}

static unsigned char dest_2_on(int pe, long i) {
    return (unsigned char)(noise(derive(0x2f60190864efe6ce, pe), i / 8) >> i % 8 * 8);
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();
    npes = nvshmem_n_pes();

    unsigned char *source = (unsigned char *)nvshmem_malloc(4099 * sizeof *source);
    unsigned char *dest = (unsigned char *)nvshmem_malloc(4099 * sizeof *dest);
    unsigned char *seen_dest = (unsigned char *)device_memory(4099 * sizeof *seen_dest);
    unsigned char *source_2 = (unsigned char *)nvshmem_malloc(4099 * sizeof *source_2);
    unsigned char *dest_2 = (unsigned char *)nvshmem_malloc(4099 * sizeof *dest_2);
    unsigned char *seen_dest_2 = (unsigned char *)device_memory(4099 * sizeof *seen_dest_2);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 200; attempt++) {
        fill(source, 4099, [](long i) { return source_on(me, i); });
        fill(dest, 4099, [](long i) { return dest_on(me, i); });
        fill(source_2, 4099, [](long i) { return source_2_on(me, i); });
        fill(dest_2, 4099, [](long i) { return dest_2_on(me, i); });
        nvshmemx_barrier_all_on_stream(stream);
        CUDA(cudaStreamSynchronize(stream));

        use_stream(1);
        wait_for_stream(0);
        use_stream(me);
        spin_kernel<<<1, 1, 0, stream>>>(500);
        use_stream(0);
        nvshmemx_getmem_nbi_on_stream(dest, source, 4099, (me + 1) % npes, stream);
        use_stream(1);
        nvshmemx_getmem_nbi_on_stream(dest_2, source_2, 4099, (me + 1) % npes, stream);
        use_stream(0);
        nvshmemx_quiet_on_stream(stream);
        use_stream(1);
        nvshmemx_quiet_on_stream(stream);
        use_stream(0);
        CUDA(cudaMemcpyAsync(seen_dest, dest, 4099, cudaMemcpyDefault, stream));
        use_stream(1);
        CUDA(cudaMemcpyAsync(seen_dest_2, dest_2, 4099, cudaMemcpyDefault, stream));
        use_stream(0);
        wait_for_stream(1);
        CUDA(cudaStreamSynchronize(stream));

        nvshmemx_barrier_all_on_stream(stream);
        CUDA(cudaStreamSynchronize(stream));
        std::vector<unsigned char> host_source(4099);
        copy(host_source.data(), source, 4099 * sizeof *source);
        std::vector<unsigned char> host_dest(4099);
        copy(host_dest.data(), dest, 4099 * sizeof *dest);
        std::vector<unsigned char> host_seen_dest(4099);
        copy(host_seen_dest.data(), seen_dest, 4099 * sizeof *seen_dest);
        std::vector<unsigned char> host_source_2(4099);
        copy(host_source_2.data(), source_2, 4099 * sizeof *source_2);
        std::vector<unsigned char> host_dest_2(4099);
        copy(host_dest_2.data(), dest_2, 4099 * sizeof *dest_2);
        std::vector<unsigned char> host_seen_dest_2(4099);
        copy(host_seen_dest_2.data(), seen_dest_2, 4099 * sizeof *seen_dest_2);
        for (long i = 0; i < 4099; i++)
            expect("seen_dest", i, host_seen_dest[i], source_on((me + 1) % npes, i));
        for (long i = 0; i < 4099; i++)
            expect("dest", i, host_dest[i], source_on((me + 1) % npes, i));
        for (long i = 0; i < 4099; i++)
            expect("seen_dest_2", i, host_seen_dest_2[i], source_2_on((me + 1) % npes, i));
        for (long i = 0; i < 4099; i++)
            expect("dest_2", i, host_dest_2[i], source_2_on((me + 1) % npes, i));
        for (long i = 0; i < 4099; i++) expect("source", i, host_source[i], source_on(me, i));
        for (long i = 0; i < 4099; i++) expect("source_2", i, host_source_2[i], source_2_on(me, i));
    }

    nvshmem_free(source);
    nvshmem_free(dest);
    CUDA(cudaFree(seen_dest));
    nvshmem_free(source_2);
    nvshmem_free(dest_2);
    CUDA(cudaFree(seen_dest_2));
    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
