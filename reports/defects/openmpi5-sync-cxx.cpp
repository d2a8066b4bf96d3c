/* Open MPI 5.0.11: a use of shmem_sync does not build.
 * shmem_sync does not compile: 'shmem_sync' was not declared in this scope; did you mean
 * 'shmem_fence'?
 * Rule HDR-3: Each routine, under each of its names, takes arguments of the stated types, const
 * included, and returns the stated type.
 * Written by shmemtest from case prototype/host/pes=1,call=set_sync,dtype=none,spelling=cxx */
#include <shmem.h>
#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#pragma GCC diagnostic error "-Wconversion"
#pragma GCC diagnostic error "-Wsign-conversion"
#include <stdio.h>

void cxx_set_sync(int start, int log_stride, int size, long *psync)
{
    shmem_sync(start, log_stride, size, psync);
}

int main(void) {
    fprintf(stderr, "FINISHED: one PE\n"); /* that it builds is all that is checked */
    return 0;
}
