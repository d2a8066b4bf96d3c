/* rocSHMEM 3.5.0: a crash in rocshmem_int_alltoallv_wg.
 * PE 0 was killed by SIGABRT in rocshmem_int_alltoallv_wg(team={0}, dest, dest_nelems,
 * dest_displs, source, source_nelems, source_displs)
 * Written by shmemtest from case alltoallv/wg/pes=1 */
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

template <typename... Args>
static void launch(void (*kernel)(Args...), int blocks, int threads, Args... args) {
    kernel<<<blocks, threads, 0, stream>>>(args...);
    HIP(hipGetLastError());
}

static __global__ void kernel(int *source, int *dest, size_t *source_nelems, size_t *source_displs,
        size_t *dest_nelems, size_t *dest_displs) {
    (rocshmem_ctx_sync_wg(ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD), 0);
    __syncthreads();
    (rocshmem_int_alltoallv_wg(ROCSHMEM_TEAM_WORLD, dest, dest_nelems, dest_displs, source,
            source_nelems, source_displs), 0);
    __syncthreads();
}

int main(int, char **argv) {
    start(argv);

    int *source = (int *)rocshmem_malloc(sizeof *source);
    int *dest = (int *)rocshmem_malloc(sizeof *dest);
    size_t *source_nelems = (size_t *)rocshmem_malloc(sizeof *source_nelems);
    size_t *source_displs = (size_t *)rocshmem_malloc(sizeof *source_displs);
    size_t *dest_nelems = (size_t *)rocshmem_malloc(sizeof *dest_nelems);
    size_t *dest_displs = (size_t *)rocshmem_malloc(sizeof *dest_displs);
    store<size_t>(source_nelems, 1);
    store<size_t>(source_displs, 0);
    store<size_t>(dest_nelems, 1);
    store<size_t>(dest_displs, 0);

    launch(kernel, 1, 64, source, dest, source_nelems, source_displs, dest_nelems, dest_displs);
    HIP(hipStreamSynchronize(stream));

    rocshmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
