/* Open MPI 4.1.4: a wrong result from shmem_ulong_atomic_fetch_xor.
 * PE 0: target[0] is 0, expected 837243772185016464; it is in no PE's initial data
 * Rule AMO-2: An atomic applies its operation to the target, and a fetching one returns the
 * value from just before. Compare-swap writes only on equality.
 * Written by shmemtest from case atomic/host/pes=1,op=fetch_xor,remote=static,words=1 */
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

    static unsigned long target;
    target = 0xfcca3c44e983a257;
    shmem_barrier_all();

    shmem_ulong_atomic_fetch_xor(&target, 0xf7544082b6fd5ac7, 0);
    shmem_quiet();

    shmem_barrier_all();
    expect("target", target, 0xb9e7cc65f7ef890);

    shmem_finalize();
    return wrong != 0;
}
