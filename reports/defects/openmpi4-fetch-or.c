/* Open MPI 4.1.4: a wrong result from shmem_ulong_atomic_fetch_or.
 * PE 0: target[0] is 17791870010885466448, expected 17798080144987451251; it was never written
 * Rule AMO-2: An atomic applies its operation to the target, and a fetching one returns the
 * value from just before. Compare-swap writes only on equality.
 * Written by shmemtest from case atomic/host/pes=1,op=fetch_or,words=1 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me, npes, wrong;

static void expect(const char *name, unsigned long long got, unsigned long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s is %#llx, expected %#llx\n", me, name, got, want);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 1);

    unsigned long *target = shmem_malloc(sizeof *target);
    *target = 0xf6e96b8270c0e950;
    shmem_barrier_all();

    shmem_ulong_atomic_fetch_or(target, 0xd6fe531785a8c623, 0);
    shmem_quiet();

    shmem_barrier_all();
    expect("target", *target, 0xf6ff7b97f5e8ef73);

    shmem_finalize();
    return wrong != 0;
}
