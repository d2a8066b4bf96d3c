/* NVSHMEM 3.7.2 and 3.9.1: a signal that a graph sets gets a wrong value.
 * The check of `signal` should fail.
 * Written by shmemtest from case signal_op/stream/pes=2,graph=once */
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

template <typename T> static void store(T *dest, T value) { copy(dest, &value, sizeof value); }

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

static void expect(const char *name, unsigned long long got, unsigned long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %#llx, expected %#llx\n", me, name, got, want);
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();
    npes = nvshmem_n_pes();

    uint64_t *signal = (uint64_t *)nvshmem_malloc(sizeof *signal);
    store<uint64_t>(signal, me == 0 ? 0x9880914a427e77c1 : 0x80275e389fbba66f);
    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));

    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    nvshmemx_signal_op_on_stream(signal, me == 0 ? 0xb251dfd52bd00331 : 0x91000e474ba38ca9,
            NVSHMEM_SIGNAL_SET, (me + 1) % npes, stream);
    nvshmemx_quiet_on_stream(stream);
    graphs[0] = end_capture();
    if (me == 1)
        spin_kernel<<<1, 1, 0, stream>>>(500);
    CUDA(cudaGraphLaunch(graphs[0], stream));
    CUDA(cudaStreamSynchronize(stream));

    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
    std::vector<uint64_t> host_signal(1);
    copy(host_signal.data(), signal, 1 * sizeof *signal);
    expect("signal", host_signal[0], me == 1 ? 0xb251dfd52bd00331 : 0x91000e474ba38ca9);

    nvshmem_free(signal);
    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
