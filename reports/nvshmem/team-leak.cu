/* NVSHMEM 3.9.1: each team that is destroyed leaves about 1.2 KB allocated.
 * It starts one PE.
 * Written after case leak/host/pes=2,call=team_split_strided,gauge=all */
#include <malloc.h>
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>

/* Makes and destroys so many teams, and returns how many bytes malloc has then handed out. */
static long after_teams(int count) {
    for (int i = 0; i < count; i++) {
        nvshmem_team_t team;
        nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, nvshmem_n_pes(), NULL, 0, &team);
        nvshmem_team_destroy(team);
    }
    return mallinfo2().uordblks;
}

int main() {
    cudaSetDevice(0);
    nvshmem_init();
    long before = after_teams(100), grown = after_teams(1000) - before;
    bool leaks = grown > 24 * 1000;
    if (leaks) fprintf(stderr, "WRONG: 1000 destroyed teams left %ld bytes allocated\n", grown);
    nvshmem_finalize();
    return leaks;
}
