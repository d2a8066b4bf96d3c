/* rocSHMEM 3.5.0: a wrong result from rocshmem_broadcastmem_on_stream.
 * The check of what rocshmem_broadcastmem_on_stream returns fails.
 * Rule API-1: A call that succeeds returns zero.
 * Written by shmemtest from case broadcast/stream/pes=1,count=0,dtype=mem */
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>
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
    rocshmem_set_attr_uniqueid_args(rank, 1, &id, &attributes);
    rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes);
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
}

/* Gives HIP's last error, and clears it. A call on a stream leaves one if its launch fails. */
static int take_hip_error() { return hipGetLastError(); }

#define RETURNS(call, want) returns(#call, call, want)
static void returns(const char *call, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %lld, expected %lld\n", me, call, got, want);
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    unsigned char *source = (unsigned char *)rocshmem_malloc(sizeof *source);
    unsigned char *dest = (unsigned char *)rocshmem_malloc(sizeof *dest);

    (take_hip_error(), rocshmem_team_sync_on_stream(ROCSHMEM_TEAM_WORLD, stream), take_hip_error());
    RETURNS((take_hip_error(), rocshmem_broadcastmem_on_stream(ROCSHMEM_TEAM_WORLD, dest, source, 0,
            0, stream), take_hip_error()), 0);
    HIP(hipStreamSynchronize(stream));

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
