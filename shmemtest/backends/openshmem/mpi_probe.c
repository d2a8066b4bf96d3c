/* It builds only if the library's compiler also links an MPI. It starts neither. */
#include <mpi.h>
#include <stdio.h>

int main(void)
{
    int version = 0, subversion = 0;
    MPI_Get_version(&version, &subversion);
    printf("mpi=%d.%d\n", version, subversion);
    return 0;
}
