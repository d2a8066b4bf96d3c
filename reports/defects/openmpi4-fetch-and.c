/* Open MPI 4.1.4: a wrong result from shmem_ulong_atomic_fetch_and.
 * PE 0: target[0] is 14658157355683596739, expected 14582699587384131713; it was never written
 * Rule AMO-2: An atomic applies its operation to the target, and a fetching one returns the
 * value from just before. Compare-swap writes only on equality.
 * Written by shmemtest from case atomic/host/pes=1,op=fetch_and,words=1 */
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
    *target = 0xcb6c3c73e74cc9c3;
    shmem_barrier_all();

    shmem_ulong_atomic_fetch_and(target, 0xdaf3e80b24e54085, 0);
    shmem_quiet();

    shmem_barrier_all();
    expect("target", *target, 0xca60280324444081);

    shmem_finalize();
    return wrong != 0;
}
