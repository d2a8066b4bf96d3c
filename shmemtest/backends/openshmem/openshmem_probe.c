/* Prints what the library's header says, a fact per line. It does not start the library. */
#include <shmem.h>
#include <stdio.h>

static long larger(long a, long b) { return a > b ? a : b; }

#define SAY(constant) printf(#constant "=%ld\n", (long)SHMEM_##constant)

int main(void)
{
    SAY(BARRIER_SYNC_SIZE), SAY(BCAST_SYNC_SIZE), SAY(COLLECT_SYNC_SIZE), SAY(REDUCE_SYNC_SIZE);
#if SHMEM_MAJOR_VERSION * 10 + SHMEM_MINOR_VERSION >= 13
    SAY(ALLTOALL_SYNC_SIZE), SAY(ALLTOALLS_SYNC_SIZE);
#endif
    long sync_size = larger(larger(SHMEM_BARRIER_SYNC_SIZE, SHMEM_BCAST_SYNC_SIZE),
                            larger(SHMEM_COLLECT_SYNC_SIZE, SHMEM_REDUCE_SYNC_SIZE));
#if SHMEM_MAJOR_VERSION * 10 + SHMEM_MINOR_VERSION >= 14
    sync_size = larger(sync_size, SHMEM_SYNC_SIZE);
#endif
    printf("vendor=%s\n", SHMEM_VENDOR_STRING);
    printf("claims=%d.%d\n", SHMEM_MAJOR_VERSION, SHMEM_MINOR_VERSION);
    printf("sync_value=%ld\n", (long)SHMEM_SYNC_VALUE);
    printf("sync_size=%ld\n", sync_size);
    printf("work_size=%ld\n", (long)SHMEM_REDUCE_MIN_WRKDATA_SIZE);
#ifdef __has_include
#if __has_include(<mpi.h>)
    printf("mpi_header=1\n");
#endif
#endif
#ifdef OSHMEM_MAJOR_VERSION
    printf("open_mpi=%d.%d.%d\n", OSHMEM_MAJOR_VERSION, OSHMEM_MINOR_VERSION,
           OSHMEM_RELEASE_VERSION);
#endif
    return 0;
}
