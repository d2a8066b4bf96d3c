/* Open MPI 4.1.4: a wrong result from shmem_ulong_atomic_fetch_xor. The check of `target` fails.
 * Rule AMO-2: An atomic applies its operation to the target, and a fetching one returns the
 * value from just before. Compare-swap writes only on equality.
 * Written by shmemtest from case atomic/host/pes=1,op=fetch_xor,words=1 */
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
    *target = 0xfb29885c6db8fac6;

    shmem_ulong_atomic_fetch_xor(target, 0xa3e3cec623ad572a, 0);
    shmem_quiet();

    shmem_barrier_all();
    expect("target", *target, 0x58ca469a4e15adec);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
