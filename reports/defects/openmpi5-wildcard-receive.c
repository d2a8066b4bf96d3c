/* Open MPI 4.1.4 and 5.0.11: alltoall hangs if the program has a wildcard receive pending on
 * MPI_COMM_WORLD. This program is written by hand.
 * Run it on 2 PEs. With any argument it posts the receive after the alltoall, and finishes.
 * It follows case alltoall/host/pes=2,amid=mpi,count=33,source_offset=1 */
#include <mpi.h>
#include <shmem.h>
#include <stdio.h>

static long psync[SHMEM_ALLTOALL_SYNC_SIZE];

int main(int argc, char **argv) {
    int rank, ended, sent = 5, received = 0, is_early = argc == 1;
    MPI_Request request = MPI_REQUEST_NULL;
    for (int i = 0; i < SHMEM_ALLTOALL_SYNC_SIZE; i++)
        psync[i] = SHMEM_SYNC_VALUE;
    MPI_Init(&argc, &argv);
    shmem_init();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long *dest = shmem_calloc(2, sizeof(long)), *source = shmem_calloc(2, sizeof(long));
    shmem_barrier_all();

    if (rank == 0 && is_early)
        MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    shmem_alltoall64(dest, source, 1, 0, 0, 2, psync); /* never returns */
    if (rank == 0 && !is_early)
        MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    if (rank == 1)
        MPI_Send(&sent, 1, MPI_INT, 0, 7, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0)
        fprintf(stderr, "FINISHED: received %d\n", received);

    shmem_finalize();
    MPI_Finalized(&ended);
    if (!ended)
        MPI_Finalize();
    return rank == 0 && received != sent;
}
