// PE 0 puts 256 MiB to PE 1, a slice per block, with nothing but NVSHMEM. Prints GB/s.
// Usage: gpu_put BLOCKS THREADS BYTES WINDOW ITERATIONS
#include <nvshmem.h>
#include <nvshmemx.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

__global__ void put(char *dest, const char *source, size_t slice, int window, int iterations)
{
    dest += blockIdx.x * slice;
    source += blockIdx.x * slice;
    for (int i = 0; i < iterations; i++) {
        if (window == 1)
            nvshmemx_putmem_block(dest, source, slice, 1);
        else
            for (int j = 0; j < window; j++)
                nvshmemx_putmem_nbi_block(dest, source, slice, 1);
        if (threadIdx.x == 0)
            nvshmem_quiet();
        __syncthreads();
    }
}

// Noise, like the data that shmemtest checks.
__global__ void fill(uint64_t *words, size_t count)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        uint64_t mixed = (i + 1) * 0x9e3779b97f4a7c15;
        words[i] = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9;
    }
}

// The median of nine samples, after one to warm up.
template <typename Work> double seconds(Work work)
{
    cudaEvent_t start, stop;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    float samples[10];
    for (float &milliseconds : samples) {
        cudaEventRecord(start);
        work();
        cudaEventRecord(stop);
        if (cudaEventSynchronize(stop) || cudaGetLastError())
            exit(1);
        cudaEventElapsedTime(&milliseconds, start, stop);
    }
    std::sort(samples + 1, samples + 10);
    return samples[5] / 1e3;
}

int main(int argc, char **argv)
{
    int blocks = atoi(argv[1]), threads = atoi(argv[2]), window = atoi(argv[4]);
    int iterations = atoi(argv[5]), devices, channel[2];
    size_t bytes = atol(argv[3]);
    if (pipe(channel))
        return 1;
    int pe = fork() == 0;
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    if (pe == 0)
        nvshmemx_get_uniqueid(&id);
    if ((pe ? read(channel[0], &id, sizeof id) : write(channel[1], &id, sizeof id)) != sizeof id)
        return 1;
    cudaGetDeviceCount(&devices);
    cudaSetDevice(pe % devices);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(pe, 2, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
    char *source = (char *)nvshmem_malloc(bytes), *dest = (char *)nvshmem_malloc(bytes);
    if (pe == 0) {
        fill<<<blocks, threads>>>((uint64_t *)source, bytes / 8);
        double kernel = seconds(
            [&] { put<<<blocks, threads>>>(dest, source, bytes / blocks, window, iterations); });
        double copy = seconds(
            [&] { cudaMemcpyAsync(nvshmem_ptr(dest, 1), source, bytes, cudaMemcpyDefault); });
        printf("%.1f %.1f\n", 1e-9 * bytes * window * iterations / kernel, 1e-9 * bytes / copy);
    }
    nvshmemx_barrier_all_on_stream(0); // on a shared GPU, PE 1 waits here without using it
    cudaDeviceSynchronize();
    nvshmem_finalize();
    return pe == 0 && wait(NULL) < 0;
}
