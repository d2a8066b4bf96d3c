/* NVSHMEM 3.4.5: a call of nvshmemx_put16_signal_warp does not build.
 * nvshmemx_put16_signal_warp does not compile: identifier "nvshmemx_put16_signal_warp" is
 * undefined
 * Written by shmemtest from case put_signal/wave/pes=1,dtype=bits16 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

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

static __global__ void kernel(uint16_t *source, uint16_t *dest, uint64_t *signal) {
    if (threadIdx.x >= 32) return;
    nvshmemx_put16_signal_warp(dest, source, 1, signal, 0xfbe3507dedade85f, NVSHMEM_SIGNAL_SET, 0);
    __syncwarp();
    if (threadIdx.x % warpSize == 0)
        nvshmem_quiet();
    __syncwarp();
}

int main(int, char **argv) {
    start(argv);

    uint16_t *source = (uint16_t *)nvshmem_malloc(sizeof *source);
    uint16_t *dest = (uint16_t *)nvshmem_malloc(sizeof *dest);
    uint64_t *signal = (uint64_t *)nvshmem_malloc(sizeof *signal);
    store<uint64_t>(signal, 0xdb9f6066a985cc84);

    kernel<<<1, 64, 0, stream>>>(source, dest, signal);
    CUDA(cudaGetLastError());
    CUDA(cudaStreamSynchronize(stream));

    nvshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
