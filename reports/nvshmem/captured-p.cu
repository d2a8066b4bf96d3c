/* NVSHMEM 3.4.5: a wrong result from nvshmemx_long_p_on_stream. The check of `dest` fails.
 * Rule RMA-1: A put delivers what its source held at the call; once a blocking put returns, the
 * source may be reused.
 * Written by shmemtest from case p/stream/pes=2,graph=once */
#include <nvshmem.h>
#include <nvshmemx.h>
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

static cudaGraphExec_t graphs[1];

static cudaGraphExec_t end_capture() {
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiate(&instance, graph, NULL, NULL, 0));
    CUDA(cudaGraphDestroy(graph));
    return instance;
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

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();
    npes = nvshmem_n_pes();

    long *dest = (long *)nvshmem_malloc(6 * sizeof *dest);
    fill(dest, 6, [](long i) { return pattern(1, me, i); });
    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));

    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    nvshmemx_long_p_on_stream(dest + 1, me == 0 ? 2000 : 2100, (me + 1) % npes, stream);
    nvshmemx_long_p_on_stream(dest + 3, me == 0 ? 2001 : 2101, (me + 1) % npes, stream);
    nvshmemx_long_p_on_stream(dest + 5, me == 0 ? 2002 : 2102, (me + 1) % npes, stream);
    nvshmemx_quiet_on_stream(stream);
    graphs[0] = end_capture();
    if (me == 1)
        spin_kernel<<<1, 1, 0, stream>>>(500);
    CUDA(cudaGraphLaunch(graphs[0], stream));
    CUDA(cudaStreamSynchronize(stream));

    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
    std::vector<long> host_dest(6);
    copy(host_dest.data(), dest, 6 * sizeof *dest);
    if (me == 0) {
        for (long i = 0; i < 3; i++)
            expect("dest", i * 2 + 1, host_dest[i * 2 + 1], pattern(2, 1, i));
    }

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
