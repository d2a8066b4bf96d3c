/* NVSHMEM 3.4.5: a wrong result from nvshmem_long_atomic_swap. The check of `target` fails.
 * Rule AMO-2: An atomic applies its operation to the target, and a fetching one returns the
 * value from just before. Compare-swap writes only on equality.
 * Written by shmemtest from case atomic/thread/pes=1,dtype=long,op=swap,threads=1,words=1 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
#include <unistd.h>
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

static void start(char **) {
    CUDA(cudaSetDevice(0));
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    nvshmemx_get_uniqueid(&id);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(0, 1, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

static void expect(const char *name, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %lld, expected %lld\n", me, name, got, want);
}

static __global__ void kernel(long *target) {
    nvshmem_long_atomic_swap(target, -234339516756370803, 0);
    nvshmem_quiet();
}

int main(int, char **argv) {
    start(argv);
    me = nvshmem_my_pe();

    long *target = (long *)nvshmem_malloc(sizeof *target);
    store<long>(target, -3070835276765945039);

    kernel<<<1, 1, 0, stream>>>(target);
    CUDA(cudaGetLastError());
    CUDA(cudaStreamSynchronize(stream));

    nvshmemx_barrier_all_on_stream(stream);
    CUDA(cudaStreamSynchronize(stream));
    std::vector<long> host_target(1);
    copy(host_target.data(), target, 1 * sizeof *target);
    expect("target", host_target[0], -234339516756370803);

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
