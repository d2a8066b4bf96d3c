/* Open MPI 5.0.11: a use of mpp/shmemx.h does not build.
 * mpp/shmemx.h does not compile: fatal error: mpp/shmemx.h: No such file or directory
 * Rule HDR-1: The headers shmem.h, shmemx.h and from 1.5 pshmem.h exist, the first two also
 * under mpp/, and are valid ISO C and C++.
 * Written by shmemtest from case header/host/pes=1,file=mpp_shmemx */
#include <mpp/shmemx.h>
#include <mpp/shmemx.h>
#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

int main(void) {
    fprintf(stderr, "FINISHED: one PE\n"); /* that it builds is all that is checked */
    return 0;
}
