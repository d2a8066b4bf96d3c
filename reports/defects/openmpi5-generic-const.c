/* Open MPI 5.0.11: a use of shmem_g does not build.
 * shmem_g does not compile: '_Generic' selector of type 'const long int *' is not compatible
 * with any association
 * Rule HDR-3: Each routine, under each of its names, takes arguments of the stated types, const
 * included, and returns the stated type.
 * Written by shmemtest from case prototype/host/pes=1,call=g,spelling=generic */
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

long generic_long_g(const long *source, int pe)
{
    static_assert(sizeof(shmem_g(source, pe)) == sizeof(long), "it must return long");
    return shmem_g(source, pe);
}

long generic_ctx_long_g(shmem_ctx_t ctx, const long *source, int pe)
{
    static_assert(sizeof(shmem_g(ctx, source, pe)) == sizeof(long), "it must return long");
    return shmem_g(ctx, source, pe);
}

int main(void) {
    fprintf(stderr, "FINISHED: one PE\n"); /* that it builds is all that is checked */
    return 0;
}
