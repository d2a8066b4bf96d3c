/* Sandia OpenSHMEM 1.5.3: a wrong result from shmem_int_broadcast.
 * PE 0: dest[0] is -103632987, expected 891475163 (4099 of 4099 wrong); it arrived only later
 * Rule COL-10: A team broadcast gives every member the root's data, the root included. The root
 * is a rank in the team.
 * Written by shmemtest from case
 * threaded_collectives/host/pes=3,call=broadcast,count=4099,host_threads=3,late=last,rounds=2 */
#include <shmem.h>
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int me, npes, wrong;

static void expect(const char *name, long i, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

static void skip(const char *reason)
{
    fprintf(stderr, "PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(0);
}

/* Test data is a hash of the buffer, PE and index: x_on(pe, i) is what a PE first has in x[i]. */
static uint64_t mix(uint64_t x, int shift)
{
    x *= 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
    return x ^ x >> shift;
}
static uint64_t derive(uint64_t key, int salt) { return mix(key + salt + 1, 29); }
static uint64_t noise(uint64_t key, long i) { return mix((key >> 1) + i, 32); }

static pthread_barrier_t start;

static void run_threads(long count, void *(*work)(void *))
{
    pthread_t threads[count];
    pthread_barrier_init(&start, NULL, count);
    for (long thread = 0; thread < count; thread++)
        pthread_create(&threads[thread], NULL, work, (void *)thread);
    for (long thread = 0; thread < count; thread++)
        pthread_join(threads[thread], NULL);
    pthread_barrier_destroy(&start);
}

static int source_on(int pe, long i)
{
    return (int)(noise(derive(0x7ee9790f0cb9eb0e, pe), i / 2) >> i % 2 * 32);
}

static int source_2_on(int pe, long i)
{
    return (int)(noise(derive(0x72f13b229bf9bcf0, pe), i / 2) >> i % 2 * 32);
}

static int source_3_on(int pe, long i)
{
    return (int)(noise(derive(0x4526a9d9dbc8c190, pe), i / 2) >> i % 2 * 32);
}

static int source_4_on(int pe, long i)
{
    return (int)(noise(derive(0x438ece2644561e3c, pe), i / 2) >> i % 2 * 32);
}

static int source_5_on(int pe, long i)
{
    return (int)(noise(derive(0x2c30d49d49c6a53, pe), i / 2) >> i % 2 * 32);
}

static int source_6_on(int pe, long i)
{
    return (int)(noise(derive(0x80bf973d03a34b34, pe), i / 2) >> i % 2 * 32);
}

static int dest_on(int pe, long i)
{
    return (int)(noise(derive(0x170d70ea12c30713, pe), i / 2) >> i % 2 * 32);
}

static int junk_on(int pe, long i)
{
    return (int)(noise(derive(0xc1bb309b32106f50, pe), i / 2) >> i % 2 * 32);
}

static int dest_2_on(int pe, long i)
{
    return (int)(noise(derive(0xdddd03f5a04d9696, pe), i / 2) >> i % 2 * 32);
}

static int junk_2_on(int pe, long i)
{
    return (int)(noise(derive(0x7563816c6057945b, pe), i / 2) >> i % 2 * 32);
}

static int dest_3_on(int pe, long i)
{
    return (int)(noise(derive(0x307519034708b502, pe), i / 2) >> i % 2 * 32);
}

static int junk_3_on(int pe, long i)
{
    return (int)(noise(derive(0xb2adf92c73c805fc, pe), i / 2) >> i % 2 * 32);
}

static int dest_4_on(int pe, long i)
{
    return (int)(noise(derive(0x252bfaa27f93c1f, pe), i / 2) >> i % 2 * 32);
}

static int junk_4_on(int pe, long i)
{
    return (int)(noise(derive(0x1bd26475ab6fa328, pe), i / 2) >> i % 2 * 32);
}

static int dest_5_on(int pe, long i)
{
    return (int)(noise(derive(0xbeded7f6858915c9, pe), i / 2) >> i % 2 * 32);
}

static int junk_5_on(int pe, long i)
{
    return (int)(noise(derive(0xf227823c56f9d18b, pe), i / 2) >> i % 2 * 32);
}

static int dest_6_on(int pe, long i)
{
    return (int)(noise(derive(0x2bff50ea45cb3ef0, pe), i / 2) >> i % 2 * 32);
}

static int junk_6_on(int pe, long i)
{
    return (int)(noise(derive(0x8d415da343070420, pe), i / 2) >> i % 2 * 32);
}

static int *source;
static int *dest;
static int *junk;
static int *seen_dest;
static int *source_2;
static int *dest_2;
static int *junk_2;
static int *seen_dest_2;
static shmem_team_t team;
static int *source_3;
static int *dest_3;
static int *junk_3;
static int *seen_dest_3;
static int *source_4;
static int *dest_4;
static int *junk_4;
static int *seen_dest_4;
static shmem_team_t team_2;
static int *source_5;
static int *dest_5;
static int *junk_5;
static int *seen_dest_5;
static int *source_6;
static int *dest_6;
static int *junk_6;
static int *seen_dest_6;

static void *work(void *thread)
{
    pthread_barrier_wait(&start);
    if ((long)thread == 0) {
        shmem_int_broadcast(SHMEM_TEAM_WORLD, dest, source, 4099, 0);
        memcpy(source + 3, junk, 4096 * sizeof(int));
        memcpy(seen_dest, dest, 4099 * sizeof(int));
        if (me == 2)
            usleep(2000);
        shmem_int_broadcast(SHMEM_TEAM_WORLD, dest_2, source_2, 4099, 1);
        memcpy(source_2 + 3, junk_2, 4096 * sizeof(int));
        memcpy(seen_dest_2, dest_2, 4099 * sizeof(int));
    }
    if ((long)thread == 1) {
        shmem_int_broadcast(team, dest_3, source_3, 4099, 1);
        memcpy(source_3 + 3, junk_3, 4096 * sizeof(int));
        memcpy(seen_dest_3, dest_3, 4099 * sizeof(int));
        if (me == 2)
            usleep(2000);
        shmem_int_broadcast(team, dest_4, source_4, 4099, 2);
        memcpy(source_4 + 3, junk_4, 4096 * sizeof(int));
        memcpy(seen_dest_4, dest_4, 4099 * sizeof(int));
    }
    if ((long)thread == 2) {
        shmem_int_broadcast(team_2, dest_5, source_5, 4099, 2);
        memcpy(source_5 + 3, junk_5, 4096 * sizeof(int));
        memcpy(seen_dest_5, dest_5, 4099 * sizeof(int));
        if (me == 2)
            usleep(2000);
        shmem_int_broadcast(team_2, dest_6, source_6, 4099, 0);
        memcpy(source_6 + 3, junk_6, 4096 * sizeof(int));
        memcpy(seen_dest_6, dest_6, 4099 * sizeof(int));
    }
    return thread;
}

int main(void)
{
    int provided = 0;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    if (provided != SHMEM_THREAD_MULTIPLE)
        skip("the library allows only one thread");
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    source = shmem_malloc(4099 * sizeof *source);
    dest = shmem_malloc(4099 * sizeof *dest);
    junk = shmem_malloc(4096 * sizeof *junk);
    seen_dest = calloc(1, 4099 * sizeof *seen_dest);
    source_2 = shmem_malloc(4099 * sizeof *source_2);
    dest_2 = shmem_malloc(4099 * sizeof *dest_2);
    junk_2 = shmem_malloc(4096 * sizeof *junk_2);
    seen_dest_2 = calloc(1, 4099 * sizeof *seen_dest_2);
    source_3 = shmem_malloc(4099 * sizeof *source_3);
    dest_3 = shmem_malloc(4099 * sizeof *dest_3);
    junk_3 = shmem_malloc(4096 * sizeof *junk_3);
    seen_dest_3 = calloc(1, 4099 * sizeof *seen_dest_3);
    source_4 = shmem_malloc(4099 * sizeof *source_4);
    dest_4 = shmem_malloc(4099 * sizeof *dest_4);
    junk_4 = shmem_malloc(4096 * sizeof *junk_4);
    seen_dest_4 = calloc(1, 4099 * sizeof *seen_dest_4);
    source_5 = shmem_malloc(4099 * sizeof *source_5);
    dest_5 = shmem_malloc(4099 * sizeof *dest_5);
    junk_5 = shmem_malloc(4096 * sizeof *junk_5);
    seen_dest_5 = calloc(1, 4099 * sizeof *seen_dest_5);
    source_6 = shmem_malloc(4099 * sizeof *source_6);
    dest_6 = shmem_malloc(4099 * sizeof *dest_6);
    junk_6 = shmem_malloc(4096 * sizeof *junk_6);
    seen_dest_6 = calloc(1, 4099 * sizeof *seen_dest_6);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 40; attempt++) {
        for (long i = 0; i < 4099; i++)
            source[i] = source_on(me, i);
        for (long i = 0; i < 4099; i++)
            dest[i] = dest_on(me, i);
        for (long i = 0; i < 4096; i++)
            junk[i] = junk_on(me, i);
        for (long i = 0; i < 4099; i++)
            source_2[i] = source_2_on(me, i);
        for (long i = 0; i < 4099; i++)
            dest_2[i] = dest_2_on(me, i);
        for (long i = 0; i < 4096; i++)
            junk_2[i] = junk_2_on(me, i);
        for (long i = 0; i < 4099; i++)
            source_3[i] = source_3_on(me, i);
        for (long i = 0; i < 4099; i++)
            dest_3[i] = dest_3_on(me, i);
        for (long i = 0; i < 4096; i++)
            junk_3[i] = junk_3_on(me, i);
        for (long i = 0; i < 4099; i++)
            source_4[i] = source_4_on(me, i);
        for (long i = 0; i < 4099; i++)
            dest_4[i] = dest_4_on(me, i);
        for (long i = 0; i < 4096; i++)
            junk_4[i] = junk_4_on(me, i);
        for (long i = 0; i < 4099; i++)
            source_5[i] = source_5_on(me, i);
        for (long i = 0; i < 4099; i++)
            dest_5[i] = dest_5_on(me, i);
        for (long i = 0; i < 4096; i++)
            junk_5[i] = junk_5_on(me, i);
        for (long i = 0; i < 4099; i++)
            source_6[i] = source_6_on(me, i);
        for (long i = 0; i < 4099; i++)
            dest_6[i] = dest_6_on(me, i);
        for (long i = 0; i < 4096; i++)
            junk_6[i] = junk_6_on(me, i);
        shmem_barrier_all();

        if (shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 3, NULL, 0, &team) != 0)
            skip("the library refused a team, as it may");
        if (shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 3, NULL, 0, &team_2) != 0)
            skip("the library refused a team, as it may");

        run_threads(3, work);

        shmem_team_destroy(team);
        shmem_team_destroy(team_2);

        shmem_barrier_all();
        for (long i = 0; i < 4099; i++)
            expect("seen_dest", i, seen_dest[i], source_on(0, i));
        for (long i = 0; i < 4099; i++)
            expect("dest", i, dest[i], source_on(0, i));
        for (long i = 0; i < 4099; i++)
            expect("seen_dest_2", i, seen_dest_2[i], source_2_on(1, i));
        for (long i = 0; i < 4099; i++)
            expect("dest_2", i, dest_2[i], source_2_on(1, i));
        for (long i = 0; i < 4099; i++)
            expect("seen_dest_3", i, seen_dest_3[i], source_3_on(1, i));
        for (long i = 0; i < 4099; i++)
            expect("dest_3", i, dest_3[i], source_3_on(1, i));
        for (long i = 0; i < 4099; i++)
            expect("seen_dest_4", i, seen_dest_4[i], source_4_on(2, i));
        for (long i = 0; i < 4099; i++)
            expect("dest_4", i, dest_4[i], source_4_on(2, i));
        for (long i = 0; i < 4099; i++)
            expect("seen_dest_5", i, seen_dest_5[i], source_5_on(2, i));
        for (long i = 0; i < 4099; i++)
            expect("dest_5", i, dest_5[i], source_5_on(2, i));
        for (long i = 0; i < 4099; i++)
            expect("seen_dest_6", i, seen_dest_6[i], source_6_on(0, i));
        for (long i = 0; i < 4099; i++)
            expect("dest_6", i, dest_6[i], source_6_on(0, i));
    }

    shmem_finalize();
    return wrong != 0;
}
