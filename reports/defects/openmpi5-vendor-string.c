/* Open MPI 5.0.11: a use of _SHMEM_VENDOR_STRING does not build.
 * _SHMEM_VENDOR_STRING does not compile: '_SHMEM_VENDOR_STRING' undeclared (first use in this
 * function); did you mean 'SHMEM_VENDOR_STRING'?
 * Rule HDR-2: shmem.h defines each of the specification's constants, deprecated ones included.
 * The numbers are known at compile time.
 * Written by shmemtest from case constant/host/pes=1,constant=vendor_string,underscore=yes */
#include <shmem.h>
#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#pragma GCC diagnostic error "-Wconversion"
#pragma GCC diagnostic error "-Wsign-conversion"
#pragma GCC diagnostic error "-Wint-conversion"
#pragma GCC diagnostic error "-Wimplicit-function-declaration"
#pragma GCC diagnostic error "-Wincompatible-pointer-types"
#pragma GCC diagnostic error "-Wpointer-sign"
#pragma GCC diagnostic error "-Wdiscarded-qualifiers"
#include <stdio.h>

const char *use__SHMEM_VENDOR_STRING(void) { return _SHMEM_VENDOR_STRING; }

int main(void) {
    fprintf(stderr, "FINISHED: one PE\n"); /* that it builds is all that is checked */
    return 0;
}
