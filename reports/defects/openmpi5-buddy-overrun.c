/* Open MPI 4.1.4 and 5.0.11: the buddy allocator gives blocks beyond the heap, and free aborts.
 * Rule MEM-3: Allocating more than there is gives null.
 * Set OMPI_MCA_memheap=buddy and SHMEM_SYMMETRIC_SIZE=65M (on 4.1.4, SHMEM_SYMMETRIC_HEAP_SIZE).
 * It follows case heap_reuse/host/pes=2 */
#include <shmem.h>
#include <stdio.h>

int main(void) {
    void *blocks[4096];
    int count = 0;
    shmem_init();
    while (count < 4096 && (blocks[count] = shmem_malloc(1 << 20))) count++;
    fprintf(stderr, "The heap gave %d blocks of 1 MiB\n", count);
    while (count) shmem_free(blocks[--count]);
    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
