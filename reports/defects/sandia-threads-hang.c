/* Sandia OpenSHMEM 1.5.3: a hang in shmem_int_broadcast.
 * no progress for 8 s; PE 0 is stuck in shmem_int_broadcast(team={0,1,2}, dest, source,
 * nelems=1, root=2) (group 1)
 * Host threads run collectives at the same time, each on a team of its own.
 * Written by shmemtest from case
 * threaded_collectives/host/pes=3,call=broadcast,count=1,host_threads=3,rounds=2 */
#include <shmem.h>
#include <assert.h>
#include <pthread.h>
#include <stdio.h>

static int me, npes;

static void skip(const char *reason)
{
    fprintf(stderr, "PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(0);
}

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

static int *source;
static int *dest;
static int *junk;
static int *source_2;
static int *dest_2;
static int *junk_2;
static shmem_team_t team;
static int *source_3;
static int *dest_3;
static int *junk_3;
static int *source_4;
static int *dest_4;
static int *junk_4;
static shmem_team_t team_2;
static int *source_5;
static int *dest_5;
static int *junk_5;
static int *source_6;
static int *dest_6;
static int *junk_6;

static void *work(void *thread)
{
    pthread_barrier_wait(&start);
    if ((long)thread == 0) {
        shmem_int_broadcast(SHMEM_TEAM_WORLD, dest, source, 1, 0);
        *source = *junk;
        shmem_int_broadcast(SHMEM_TEAM_WORLD, dest_2, source_2, 1, 1);
        *source_2 = *junk_2;
    }
    if ((long)thread == 1) {
        shmem_int_broadcast(team, dest_3, source_3, 1, 1);
        *source_3 = *junk_3;
        shmem_int_broadcast(team, dest_4, source_4, 1, 2);
        *source_4 = *junk_4;
    }
    if ((long)thread == 2) {
        shmem_int_broadcast(team_2, dest_5, source_5, 1, 2);
        *source_5 = *junk_5;
        shmem_int_broadcast(team_2, dest_6, source_6, 1, 0);
        *source_6 = *junk_6;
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

    source = shmem_malloc(sizeof *source);
    dest = shmem_malloc(sizeof *dest);
    junk = shmem_malloc(sizeof *junk);
    source_2 = shmem_malloc(sizeof *source_2);
    dest_2 = shmem_malloc(sizeof *dest_2);
    junk_2 = shmem_malloc(sizeof *junk_2);
    source_3 = shmem_malloc(sizeof *source_3);
    dest_3 = shmem_malloc(sizeof *dest_3);
    junk_3 = shmem_malloc(sizeof *junk_3);
    source_4 = shmem_malloc(sizeof *source_4);
    dest_4 = shmem_malloc(sizeof *dest_4);
    junk_4 = shmem_malloc(sizeof *junk_4);
    source_5 = shmem_malloc(sizeof *source_5);
    dest_5 = shmem_malloc(sizeof *dest_5);
    junk_5 = shmem_malloc(sizeof *junk_5);
    source_6 = shmem_malloc(sizeof *source_6);
    dest_6 = shmem_malloc(sizeof *dest_6);
    junk_6 = shmem_malloc(sizeof *junk_6);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 20; attempt++) {
        *source = me == 0 ? 2111428148 : me == 1 ? -1524180560 : 1359475222;
        *dest = me == 0 ? -1765162715 : me == 1 ? 602185802 : -573356237;
        *junk = me == 0 ? 1951030479 : me == 1 ? 1444705115 : 1794407950;
        *source_2 = me == 0 ? -2040573763 : me == 1 ? -586268804 : 796686450;
        *dest_2 = me == 0 ? -61395415 : me == 1 ? 699530184 : 465909888;
        *junk_2 = me == 0 ? 424594937 : me == 1 ? 601418632 : 1429275239;
        *source_3 = me == 0 ? -1113070045 : me == 1 ? -948010970 : 965787893;
        *dest_3 = me == 0 ? -1658577343 : me == 1 ? 229020448 : -1468170626;
        *junk_3 = me == 0 ? 329404390 : me == 1 ? 1208263476 : 1183141689;
        *source_4 = me == 0 ? 1769914834 : me == 1 ? 334454965 : 1985326133;
        *dest_4 = me == 0 ? -1019558723 : me == 1 ? -398153642 : -971246523;
        *junk_4 = me == 0 ? 365024537 : me == 1 ? -1932197068 : 1691802915;
        *source_5 = me == 0 ? -556577766 : me == 1 ? 1288504500 : 888788317;
        *dest_5 = me == 0 ? 1919319459 : me == 1 ? 1740689449 : -2024796631;
        *junk_5 = me == 0 ? -199936279 : me == 1 ? 1968789808 : -571306620;
        *source_6 = me == 0 ? 1728453127 : me == 1 ? 920561913 : -1684544201;
        *dest_6 = me == 0 ? -1268698581 : me == 1 ? -548208185 : -1023178472;
        *junk_6 = me == 0 ? 87838198 : me == 1 ? 1375968560 : 1833073540;
        shmem_barrier_all();

        if (shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 3, NULL, 0, &team) != 0)
            skip("the library refused a team, as it may");
        if (shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 3, NULL, 0, &team_2) != 0)
            skip("the library refused a team, as it may");

        run_threads(3, work);

        shmem_team_destroy(team);
        shmem_team_destroy(team_2);

        shmem_barrier_all();
    }

    shmem_finalize();
    return 0;
}
