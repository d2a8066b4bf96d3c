/* rocSHMEM 3.5.0: a wrong result from rocshmem_signal_fetch_wg.
 * The check of what rocshmem_signal_fetch_wg returns fails.
 * Rule SIG-4: SET stores a signal and ADD adds to it, atomically against the same operator and
 * against readers.
 * Written by shmemtest from case signal_fetch/wg/pes=2,workgroups=2 */
#include <hip/hip_runtime.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>
#include <vector>
#include <array>
#include <rocshmem/rocshmem.hpp>
#if __has_include(<rocshmem/rocshmem_TILE.hpp>)
#include <rocshmem/rocshmem_TILE.hpp>
#endif
#if defined(__HIP_DEVICE_COMPILE__) && __has_include(<rocshmem/rocshmem_device.hpp>)
#include <rocshmem/rocshmem_device.hpp>
#endif
using namespace rocshmem;

static int me;
static hipStream_t stream;

#define HIP(call) check(#call, call)
static void check(const char *call, hipError_t status) {
    if (status == hipSuccess) return;
    fprintf(stderr, "%s: %s\n", call, hipGetErrorString(status));
    _exit(2);
}

static void copy(void *dest, const void *source, size_t bytes) {
    HIP(hipMemcpyAsync(dest, source, bytes, hipMemcpyDefault, stream));
    HIP(hipStreamSynchronize(stream));
}

template <typename T, typename Value> static void fill(T *dest, long count, Value value_at) {
    std::vector<T> values(count);
    for (long i = 0; i < count; i++) values[i] = value_at(i);
    copy(dest, values.data(), count * sizeof(T));
}

#define MUST_RETURN(call, want) must_return(me, #call, call, want)
static __device__ void must_return(int me, const char *call, long long got, long long want) {
    if (got != want)
        printf("WRONG: PE %d: %s is %lld, expected %lld\n", me, call, got, want);
    assert(got == want);
}

/* argv[1] is this process's PE. PE 0 makes the job's id, and passes it on in a file. */
static void start(char **argv) {
    int rank = atoi(argv[1]), devices = 0;
    HIP(hipGetDeviceCount(&devices));
    HIP(hipSetDevice(rank % devices));
    rocshmem_uniqueid_t id = {};
    if (rank == 0) {
        rocshmem_get_uniqueid(&id);
        std::ofstream("job_id.new").write((const char *)&id, sizeof id);
        rename("job_id.new", "job_id");
    }
    while (!std::ifstream("job_id").read((char *)&id, sizeof id)) usleep(10000);
    rocshmem_init_attr_t attributes = {};
    rocshmem_set_attr_uniqueid_args(rank, 2, &id, &attributes);
    rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes);
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
}

static const uint64_t signal_at_first[][4] = { /* by PE */
    {0x411b95cbc6032e6f, 0x2536ac8496c95875, 0xdd2918150d85abaa, 0x24083b26ec25cc00},
    {0x64ea485a2324c561, 0x944e243551bf3b9, 0x1203293927f7dab7, 0xe83ec2b4202cfce3},
};

static const uint64_t signal_2_at_first[][4] = { /* by PE */
    {0xfd15fb4b16b10875, 0x99d89429bb8c8363, 0x44bea615a5a3d6c6, 0x84ea20a87a563851},
    {0xf7c308bf9300fb05, 0xbeff9ae06141b322, 0x8f5ff466b0df7fe3, 0xc8fbd8e434591523},
};

static __global__ void kernel(int me, uint64_t *signal, uint64_t *signal_2) {
    if (blockIdx.x == 0) {
        rocshmem_signal_fetch_wg(signal);
        __syncthreads();
        MUST_RETURN(rocshmem_signal_fetch_wg(signal + 1), me == 0 ? 0x2536ac8496c95875 :
                0x944e243551bf3b9);
        __syncthreads();
        rocshmem_signal_fetch_wg(signal + 2);
        __syncthreads();
        rocshmem_signal_fetch_wg(signal + 3);
        __syncthreads();
    }
    if (blockIdx.x == 1) {
        rocshmem_signal_fetch_wg(signal_2);
        __syncthreads();
        rocshmem_signal_fetch_wg(signal_2 + 1);
        __syncthreads();
        rocshmem_signal_fetch_wg(signal_2 + 2);
        __syncthreads();
        rocshmem_signal_fetch_wg(signal_2 + 3);
        __syncthreads();
    }
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    uint64_t *signal = (uint64_t *)rocshmem_malloc(4 * sizeof *signal);
    uint64_t *signal_2 = (uint64_t *)rocshmem_malloc(4 * sizeof *signal_2);
    fill(signal, 4, [](long i) { return signal_at_first[me][i]; });
    fill(signal_2, 4, [](long i) { return signal_2_at_first[me][i]; });
    rocshmem_barrier_all();

    kernel<<<2, 64, 0, stream>>>(me, signal, signal_2);
    HIP(hipGetLastError());
    HIP(hipStreamSynchronize(stream));

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
