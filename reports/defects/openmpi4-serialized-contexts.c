/* Open MPI 4.1.4: a crash in shmem_ctx_long_atomic_fetch_inc.
 * PE 2 was killed by SIGABRT in shmem_ctx_long_atomic_fetch_inc(ctx, dest=counter, pe=0) (group
 * 0)
 * Written by shmemtest from case host_threads/host/pes=3,ctx=serialized */
#include <shmem.h>
#include <assert.h>
#include <pthread.h>
#include <stdio.h>

static int me, npes;

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(77);
}

static pthread_barrier_t start;

static void run_threads(long count, void *(*work)(void *)) {
    pthread_t threads[count];
    pthread_barrier_init(&start, NULL, count);
    for (long thread = 0; thread < count; thread++)
        pthread_create(&threads[thread], NULL, work, (void *)thread);
    for (long thread = 0; thread < count; thread++) pthread_join(threads[thread], NULL);
    pthread_barrier_destroy(&start);
}

static long *counter;
static shmem_ctx_t ctx;
static long *source;
static long *dest;
static long *got;
static shmem_ctx_t ctx_2;
static long *source_2;
static long *dest_2;
static long *got_2;

static void *work(void *thread) {
    pthread_barrier_wait(&start);
    if ((long)thread == 0) {
        if (shmem_ctx_create(SHMEM_CTX_SERIALIZED, &ctx) != 0)
            skip("the library refused a context, as it may");
        for (long i = 0; i < 4; i++) {
            shmem_ctx_long_put_nbi(ctx, dest + i, source + i, 1, (me + 1) % npes);
            shmem_ctx_quiet(ctx);
            shmem_ctx_long_get(ctx, got + i, dest + i, 1, (me + 1) % npes);
            shmem_ctx_long_atomic_fetch_inc(ctx, counter, 0);
        }
        shmem_ctx_destroy(ctx);
    }
    if ((long)thread == 1) {
        if (shmem_ctx_create(SHMEM_CTX_SERIALIZED, &ctx_2) != 0)
            skip("the library refused a context, as it may");
        for (long i = 0; i < 4; i++) {
            shmem_ctx_long_put_nbi(ctx_2, dest_2 + i, source_2 + i, 1, (me + 1) % npes);
            shmem_ctx_quiet(ctx_2);
            shmem_ctx_long_get(ctx_2, got_2 + i, dest_2 + i, 1, (me + 1) % npes);
            shmem_ctx_long_atomic_fetch_inc(ctx_2, counter, 0);
        }
        shmem_ctx_destroy(ctx_2);
    }
    return thread;
}

int main(void) {
    int provided = 0;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    if (provided != SHMEM_THREAD_MULTIPLE) skip("the library allows only one thread");
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    counter = shmem_malloc(sizeof *counter);
    source = shmem_malloc(4 * sizeof *source);
    dest = shmem_malloc(4 * sizeof *dest);
    got = shmem_malloc(4 * sizeof *got);
    source_2 = shmem_malloc(4 * sizeof *source_2);
    dest_2 = shmem_malloc(4 * sizeof *dest_2);
    got_2 = shmem_malloc(4 * sizeof *got_2);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 40; attempt++) {
        *counter = 0;

        shmem_barrier_all();

        run_threads(2, work);

        shmem_barrier_all();
    }

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
