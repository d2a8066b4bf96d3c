/* rocSHMEM 3.5.0: a wrong result from rocshmem_barrier, rocshmem_fence,
 * rocshmem_ulong_atomic_inc.
 * The check of `seen_dest1` fails.
 * Rule ORD-6: A barrier completes the default context, and nobody leaves it before all have
 * entered.
 * Written by shmemtest from case
 * fuzz/host/pes=2,gen=1,most=1,most_rounds=40,only=0-1,plain=handover,program=870963928 */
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

static void expect(const char *name, unsigned long long got, unsigned long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %#llx, expected %#llx\n", me, name, got, want);
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    unsigned long *dest1 = (unsigned long *)rocshmem_malloc(sizeof *dest1);
    unsigned long *seen_dest1 = (unsigned long *)device_memory(sizeof *seen_dest1);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 500; attempt++) {
        store<unsigned long>(dest1, me == 0 ? 0xf41e9cd59e91bc2e : 0xd4f0b775da58c877);
        rocshmem_barrier_all();

        if (me == 0) {
            rocshmem_ulong_atomic_inc(dest1, 1);
            rocshmem_fence();
        }
        (rocshmem_barrier(ROCSHMEM_TEAM_WORLD), 0);
        if (me == 1)
            copy(seen_dest1, dest1, 1 * sizeof(unsigned long));

        rocshmem_barrier_all();
        std::vector<unsigned long> host_seen_dest1(1);
        copy(host_seen_dest1.data(), seen_dest1, 1 * sizeof *seen_dest1);
        if (me == 1)
            expect("seen_dest1", host_seen_dest1[0], 0xd4f0b775da58c878);
    }

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
