/* rocSHMEM 3.5.0: a hang in rocshmem_int_alltoall_wg.
 * Written by shmemtest from case alltoall/wg/pes=2,team=tail */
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

template <typename... Args>
static void launch(void (*kernel)(Args...), int blocks, int threads, Args... args) {
    kernel<<<blocks, threads, 0, stream>>>(args...);
    HIP(hipGetLastError());
}

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    rocshmem_global_exit(77);
}

static __global__ void kernel(int me, rocshmem_team_t team, int *source, int *dest) {
    if (me == 1) {
        (rocshmem_ctx_sync_wg(ROCSHMEM_CTX_DEFAULT, team), 0);
        __syncthreads();
        (rocshmem_int_alltoall_wg(team, dest, source, 1), 0);
        __syncthreads();
    }
}

int main(int, char **argv) {
    start(argv);
    me = rocshmem_my_pe();

    rocshmem_team_t team = {};
    int *source = (int *)rocshmem_malloc(sizeof *source);
    int *dest = (int *)rocshmem_malloc(sizeof *dest);

    if (rocshmem_team_split_strided(ROCSHMEM_TEAM_WORLD, 1, 1, 1, NULL, 0, &team) != 0)
        skip("the library refused a team, as it may");

    launch(kernel, 1, 64, me, team, source, dest);
    HIP(hipStreamSynchronize(stream));

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
