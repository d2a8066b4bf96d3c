/* rocSHMEM 3.5.0: a wrong result from rocshmem_long_wait_until_any.
 * The check of `seen_ivars_eq` fails.
 * Rule WAIT-1: Wait and test apply their comparison to the variable's own type. Wait returns
 * only once it holds; test gives 1 or 0 at once.
 * Written by shmemtest from case
 * wait_until_many/thread/pes=2,comparisons=1,count=1,form=any,status=zeros */
#include <hip/hip_runtime.h>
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

static int me, wrong;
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

template <typename T> static void store(T *dest, T value) { copy(dest, &value, sizeof value); }

static void *device_memory(size_t bytes) {
    void *block;
    HIP(hipMalloc(&block, bytes));
    return block;
}

static __device__ void spin(long microseconds) /* at about 2 GHz */
{
    for (long long start = clock64(); clock64() - start < 2000 * microseconds;) continue;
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

template <typename... Args>
static void launch(void (*kernel)(Args...), int blocks, int threads, Args... args) {
    kernel<<<blocks, threads, 0, stream>>>(args...);
    HIP(hipGetLastError());
}

static void expect(const char *name, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %lld, expected %lld\n", me, name, got, want);
}

static __global__ void kernel(int me, int *status, long *ivars_eq, long *ivars_eq_2,
        long *seen_ivars_eq) {
    if (threadIdx.x >= 1) return;
    if (me == 0) {
        rocshmem_long_wait_until_any(ivars_eq, 1, status, ROCSHMEM_CMP_EQ, 916433705736671581);
        rocshmem_long_wait_until_any(ivars_eq_2, 1, status, ROCSHMEM_CMP_EQ, 916433705736671581);
        *seen_ivars_eq = *(volatile long *)(ivars_eq_2);
    } else {
        spin(500);
        rocshmem_longlong_atomic_set((long long *)(ivars_eq_2), 916433705736671581, 0);
        rocshmem_quiet();
    }
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    int *status = (int *)rocshmem_malloc(sizeof *status);
    long *ivars_eq = (long *)rocshmem_malloc(sizeof *ivars_eq);
    long *ivars_eq_2 = (long *)rocshmem_malloc(sizeof *ivars_eq_2);
    long *seen_ivars_eq = (long *)device_memory(sizeof *seen_ivars_eq);
    store<int>(status, 0);
    store<long>(ivars_eq, 916433705736671581);
    store<long>(ivars_eq_2, -8306938331118104227);

    rocshmem_barrier_all();

    launch(kernel, 1, 64, me, status, ivars_eq, ivars_eq_2, seen_ivars_eq);
    HIP(hipStreamSynchronize(stream));

    rocshmem_barrier_all();
    std::vector<long> host_seen_ivars_eq(1);
    copy(host_seen_ivars_eq.data(), seen_ivars_eq, 1 * sizeof *seen_ivars_eq);
    if (me == 0)
        expect("seen_ivars_eq", host_seen_ivars_eq[0], 916433705736671581);

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
