/* The rocSHMEM dialect: start-up, memory and launches. Not yet run on hardware. */
#include "rocshmem_dialect.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static int (*open_mpi_progress)(void);

/* rocSHMEM opens its MPI privately, so the program's own symbols do not include it. */
static void find_open_mpi()
{
    void *mpi = dlopen("libmpi.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!mpi)
        return;
    int is_running = 0;
    if (auto initialized = (int (*)(int *))dlsym(mpi, "MPI_Initialized"))
        initialized(&is_running);
    if (is_running)
        open_mpi_progress = (int (*)(void))dlsym(mpi, "opal_progress");
}

static void start_by_unique_id()
{
    static rocshmem_uniqueid_t id;
    static_assert(sizeof id <= sizeof control->unique_id, "the id must fit the control block");
    if (control->rank == 0 && rocshmem_get_uniqueid(&id))
        exit(1);
    exchange_unique_id(&id, sizeof id);
    rocshmem_init_attr_t attributes = {};
    if (rocshmem_set_attr_uniqueid_args(control->rank, control->ranks, &id, &attributes) ||
        rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes))
        exit(1);
}

void library_start(void)
{
    gpu_start();
    if (starts_by_unique_id())
        start_by_unique_id();
    else
        rocshmem_init();
    control->pe = rocshmem_my_pe();
    control->pes = rocshmem_n_pes();
    find_open_mpi();
}

void library_stop(void) { rocshmem_finalize(); }

char *library_space(int64_t space, size_t bytes)
{
    if (space != SPACE_HEAP)
        return gpu_space(space, bytes);
    char *block = (char *)rocshmem_malloc(bytes + GUARD);
    return block ? block + -(uintptr_t)block % GUARD : NULL;
}

/* With MPI, a peer's host call is a one-sided MPI call, which may end only if its target makes
 * progress. In an ordinary program, the target would by now be waiting in a barrier. */
void library_progress(void)
{
    if (open_mpi_progress)
        open_mpi_progress();
    else
        sleep_us(50);
}

void library_barrier(void) { rocshmem_barrier_all(); }

/* It has no launch of its own. The contract keeps kernels that wait small enough to be resident. */
void library_launch(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared)
{
    plain_launch(kernel, grid, block, arguments, shared);
}
