/* rocSHMEM 3.5.0: a wrong result from rocshmem_global_exit.
 * PE 1 was killed by SIGABRT; expected status 41
 * Rule GEN-10: global_exit on one PE ends every PE and passes its status on.
 * Written by shmemtest from case global_exit/host/pes=2 */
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

static int me;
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
    rocshmem_set_attr_uniqueid_args(rank, 2, &id, &attributes);
    rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes);
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    rocshmem_barrier_all();
    if (me == 1) {
        usleep(2000);
        rocshmem_global_exit(41);
    }
    rocshmem_barrier_all();

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
