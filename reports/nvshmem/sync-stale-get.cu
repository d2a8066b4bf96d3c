/* NVSHMEM 3.9.1: after a sync, nvshmem_ulong_g gives a word's old value from the cache.
 * Only the case has run, not this program.
 * Written after case fuzz/wg/pes=2,gen=2,grid_dims=xy,only=23-25+29,program=663948686,threads=96 */
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <fstream>

/* argv[1] is this process's PE. PE 0 makes the job's id, and passes it on in a file. */
static void start(char **argv) {
    int rank = atoi(argv[1]), devices = 0;
    if (cudaGetDeviceCount(&devices) || cudaSetDevice(rank % devices)) exit(2);
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    if (rank == 0) {
        nvshmemx_get_uniqueid(&id);
        std::ofstream("job_id.new").write((const char *)&id, sizeof id);
        rename("job_id.new", "job_id");
    }
    while (!std::ifstream("job_id").read((char *)&id, sizeof id)) usleep(10000);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(rank, 2, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
}

/* PE 0's first get brings both words into its cache. PE 1 then changes the second. */
static __global__ void kernel(int me, unsigned long *words, unsigned long *seen) {
    nvshmemx_sync_all_block();
    if (me == 0) nvshmemx_ulong_get_block(seen, words, 1, 1);
    nvshmemx_sync_all_block();
    if (me == 1 && threadIdx.x == 0) {
        nvshmem_ulong_p(&words[1], 42, 1);
        nvshmem_quiet();
    }
    nvshmemx_sync_all_block();
    if (me == 0 && threadIdx.x == 0) *seen = nvshmem_ulong_g(&words[1], 1);
}

int main(int, char **argv) {
    start(argv);
    int me = nvshmem_my_pe();
    unsigned long *words = (unsigned long *)nvshmem_calloc(2, sizeof *words);
    unsigned long *seen = (unsigned long *)nvshmem_calloc(1, sizeof *seen), got;
    void *arguments[] = {&me, &words, &seen};
    if (nvshmemx_collective_launch((const void *)kernel, 1, 96, arguments, 0, 0)) return 2;
    if (cudaDeviceSynchronize() || cudaMemcpy(&got, seen, sizeof got, cudaMemcpyDefault)) return 2;

    int wrong = me == 0 && got != 42;
    if (wrong) fprintf(stderr, "WRONG: PE 0 got %lu, expected 42\n", got);
    nvshmem_finalize();
    return wrong;
}
