/* Open MPI 4.1.4: a call of shmem_uint64_atomic_fetch_add does not build.
 * shmem_uint64_atomic_fetch_add does not compile: implicit declaration of function
 * 'shmem_uint64_atomic_fetch_add'; did you mean 'shmem_uint64_atomic_fetch_and'?
 * [-Werror=implicit-function-declaration]
 * Written by shmemtest from case atomic/host/pes=1,dtype=uint64,words=1 */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    assert(shmem_n_pes() == 1);

    uint64_t *target = shmem_malloc(sizeof *target);
    *target = 0xebe2742aaa63eb95;
    shmem_barrier_all();

    shmem_uint64_atomic_fetch_add(target, 0xe22e4902710530f3, 0);
    shmem_quiet();

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
