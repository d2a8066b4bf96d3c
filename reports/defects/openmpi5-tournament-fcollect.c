/* Open MPI 5.0.11: a wrong result from shmem_fcollect32.
 * PE 0: guard byte 1 after dest is 0x35, expected 0x4b (4 guard bytes written)
 * Rule API-2: A call changes only the memory that its arguments name: not its source, the gaps
 * of a stride, or the bytes around a buffer.
 * Written by shmemtest from case allgather/host/pes=3 */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static int me, npes, wrong;

static void expect(const char *name, long i, unsigned long long got, unsigned long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %#llx, expected %#llx\n", me, name, i, got, want);
}

/* Known bytes on both sides of a buffer. Their index in a message counts from its start. */
#define GUARD 256
#define GUARD_BYTE(i, salt) ((unsigned char)((i) * 7 + (salt) * 29 + me * 113 + 1))

static void set_guards(void *buffer, long bytes, int salt)
{
    for (long i = -GUARD; i < bytes + GUARD; i = i == -1 ? bytes : i + 1) {
        unsigned char byte = GUARD_BYTE(i, salt);
        memcpy((char *)buffer + i, &byte, 1);
    }
}

static void check_guards(const char *name, const void *buffer, long bytes, int salt)
{
    for (long i = -GUARD; i < bytes + GUARD; i = i == -1 ? bytes : i + 1) {
        unsigned char byte;
        memcpy(&byte, (const char *)buffer + i, 1);
        expect(name, i, byte, GUARD_BYTE(i, salt));
    }
}

#define past_guard(block) ((void *)(((uintptr_t)(block) / GUARD + 2) * GUARD))

static const int dest_at_first[][3] = { /* by PE */
    {295651061, -1558993959, 1519756151},
    {-1062081653, -1294119950, -1152829624},
    {1875079320, 253128327, -407168118},
};

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    long *psync = past_guard(shmem_malloc(SHMEM_BARRIER_SYNC_SIZE * sizeof *psync + 3 * GUARD));
    int *source = past_guard(shmem_malloc(sizeof *source + 3 * GUARD));
    int *dest = past_guard(shmem_malloc(3 * sizeof *dest + 3 * GUARD));
    long *psync_2 = past_guard(shmem_malloc(SHMEM_COLLECT_SYNC_SIZE * sizeof *psync_2 + 3 * GUARD));
    int *junk = past_guard(shmem_malloc(sizeof *junk + 3 * GUARD));
    *psync = SHMEM_SYNC_VALUE;
    *source = me == 0 ? 204728699 : me == 1 ? 2115657168 : -1256532512;
    for (long i = 0; i < 3; i++)
        dest[i] = dest_at_first[me][i];
    for (long i = 0; i < SHMEM_COLLECT_SYNC_SIZE; i++)
        psync_2[i] = SHMEM_SYNC_VALUE;
    *junk = me == 0 ? 2060272348 : me == 1 ? -1714198421 : 1422767012;
    set_guards(psync, 1 * sizeof *psync, 0);
    set_guards(source, 1 * sizeof *source, 1);
    set_guards(dest, 3 * sizeof *dest, 2);
    set_guards(psync_2, 3 * sizeof *psync_2, 3);
    set_guards(junk, 1 * sizeof *junk, 4);
    shmem_barrier_all();

    shmem_sync(0, 0, 3, psync);
    shmem_fcollect32(dest, source, 1, 0, 0, 3, psync_2);
    *source = *junk;

    shmem_barrier_all();
    check_guards("the guard of psync", psync, 1 * sizeof *psync, 0);
    check_guards("the guard of source", source, 1 * sizeof *source, 1);
    check_guards("the guard of dest", dest, 3 * sizeof *dest, 2);
    check_guards("the guard of psync_2", psync_2, 3 * sizeof *psync_2, 3);
    check_guards("the guard of junk", junk, 1 * sizeof *junk, 4);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
