/* The NVSHMEM dialect: start-up, memory and launches. */
#include "nvshmem_dialect.h"

#if __has_include(<c_api/nvshmemx_collective_launch_apis.h>) /* from 3.9 */
#include <c_api/nvshmemx_collective_launch_apis.h>
#else
#include <device/nvshmemx_collective_launch_apis.h>
#endif
#include <glob.h>
#include <unistd.h>

static bool taking_turns() { return getenv("SHMEMTEST_TAKING_TURNS"); }

static void start_by_unique_id()
{
    static nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    static_assert(sizeof id <= sizeof control->unique_id, "the id must fit the control block");
    if (control->rank == 0 && nvshmemx_get_uniqueid(&id))
        exit(1);
    exchange_unique_id(&id, sizeof id);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(control->rank, control->ranks, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
}

/* The driver leaves a segment behind for each MPS client. Both sides have mapped it by now. */
static void unlink_mps_segment()
{
    char pattern[64];
    glob_t found;
    snprintf(pattern, sizeof pattern, "/dev/shm/cuda.shm.*.%x.1", getpid());
    if (!getenv("CUDA_MPS_PIPE_DIRECTORY") || glob(pattern, 0, NULL, &found))
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
}

void library_start(void)
{
    gpu_start();
    unlink_mps_segment();
    if (starts_by_unique_id())
        start_by_unique_id();
    else
        nvshmem_init();
    control->pe = nvshmem_my_pe();
    control->pes = nvshmem_n_pes();
    /* Else the calls that exit in this mode would pass for crashes. */
    if (nvshmemx_init_status() == NVSHMEM_STATUS_LIMITED_MPG && !taking_turns())
        broken("PEs share a GPU, and NVSHMEM finds no MPS: pass --option mps=on or share=on");
    /* The shared team holds the PEs that loads and stores reach. Some calls exit on any other. */
    if (nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED) < control->pes && !getenv("SHMEMTEST_OVER_A_NETWORK"))
        broken("loads and stores do not reach every PE: pass --option reach=network");
}

void library_stop(void)
{
    if (program.spaces[SPACE_PRIVATE])
        nvshmemx_buffer_unregister(program.spaces[SPACE_PRIVATE]);
    nvshmem_finalize();
}

char *library_space(int64_t space, size_t bytes)
{
    if (space == SPACE_HEAP) {
        char *block = (char *)nvshmem_malloc(bytes + GUARD);
        return block ? block + -(uintptr_t)block % GUARD : NULL;
    }
    char *own = gpu_space(space, bytes);
    /* A local operand outside the heap must be registered. */
    return own && space == SPACE_PRIVATE && nvshmemx_buffer_register(own, bytes) ? NULL : own;
}

/* Where PEs take turns, one that touched the GPU would interrupt another's timed kernel. So they
 * first meet through the supervisor; and this form of the barrier waits on the CPU. */
void library_barrier(void)
{
    if (taking_turns())
        share_unique_id();
    nvshmemx_barrier_all_on_stream(stream);
    gpu_finish();
}

void library_launch(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared)
{
    int resident = 0;
    if (getenv("NVSHMEM_TMA_POLICY")) /* with what is lent, a kernel may pass the usual limit */
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared);
    nvshmemx_collective_launch_query_gridsize(kernel, block, arguments, shared, &resident);
    if ((int)(grid.x * grid.y * grid.z) > resident)
        plain_launch(kernel, grid, block, arguments, shared);
    else if (int status = nvshmemx_collective_launch(kernel, grid, block, arguments, shared, stream))
        broken("nvshmemx_collective_launch returned %d", status);
}
