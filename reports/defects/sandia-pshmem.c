/* Sandia OpenSHMEM 1.5.3+main: a use of pshmem.h does not build.
 * pshmem.h does not compile: fatal error: pshmem.h: No such file or directory
 * Rule HDR-1: The headers shmem.h, shmemx.h and from 1.5 pshmem.h exist, the first two also
 * under mpp/, and are valid ISO C and C++.
 * Written by shmemtest from case header/host/pes=1,file=pshmem */
#include <pshmem.h>
#include <pshmem.h>
#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

int main(void) {
    fprintf(stderr, "FINISHED: one PE\n"); /* that it builds is all that is checked */
    return 0;
}
