/* Open MPI 5.0.11: a wrong result from shmem_ulong_atomic_swap. The check of `target` fails.
 * Rule AMO-2: An atomic applies its operation to the target, and a fetching one returns the
 * value from just before. Compare-swap writes only on equality.
 * Written by shmemtest from case atomic/host/pes=1,op=swap,words=1 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me, wrong;

static void expect(const char *name, unsigned long long got, unsigned long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %#llx, expected %#llx\n", me, name, got, want);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 1);

    unsigned long *target = shmem_malloc(sizeof *target);
    *target = 0xdaa7164e2ebbf272;
    shmem_barrier_all();

    shmem_ulong_atomic_swap(target, 0xb300a9c657b1c034, 0);
    shmem_quiet();

    shmem_barrier_all();
    expect("target", *target, 0xb300a9c657b1c034);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
