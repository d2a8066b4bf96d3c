/* Sandia OpenSHMEM 1.5.3+main: a use of shmem_put does not build.
 * shmem_put does not compile: '_Generic' selector of type 'const long int *' is not compatible
 * with any association
 * Rule HDR-3: Each routine, under each of its names, takes arguments of the stated types, const
 * included, and returns the stated type.
 * Written by shmemtest from case prototype/host/pes=1,spelling=generic */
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

void generic_long_put(long *dest, const long *source, size_t nelems, int pe)
{
    shmem_put(dest, source, nelems, pe);
}

void generic_ctx_long_put(shmem_ctx_t ctx, long *dest, const long *source, size_t nelems, int pe)
{
    shmem_put(ctx, dest, source, nelems, pe);
}

int main(void) {
    fprintf(stderr, "FINISHED: one PE\n"); /* that it builds is all that is checked */
    return 0;
}
