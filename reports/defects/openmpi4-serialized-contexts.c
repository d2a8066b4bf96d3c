/* Open MPI 4.1.4: a crash in shmem_ctx_long_atomic_fetch_inc, shmem_ctx_long_get,
 * shmem_ctx_long_put_nbi.
 * in finalize: PE 2 was killed by SIGSEGV
 * Rule API-3: Started and ended in the usual way, a job gives each PE its own number from 0,
 * agrees on the PE count, and exits with status 0.
 * Written by shmemtest from case host_threads/host/pes=3,ctx=serialized */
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

static const long source_at_first[][4] = { /* by PE */
    {7197062340267452289, -188902382803614501, -359248480058076136, 3876304124086209126},
    {-4396874832728457956, 1935792923768567599, 970721873294382339, -4983373730987396314},
    {-7848394308042142948, 3657599247050124645, -5506430803750064411, -1443660726708548987},
};

static const long dest_at_first[][4] = { /* by PE */
    {-3997549330023915562, 6047139544975448002, -67814045225282417, 3874622572462714310},
    {-8222732883245014496, 3751543061161172843, -4598546926578089394, 1958265419915176609},
    {-291413441581211786, -524073856982004344, 6610810360394719886, -6253825099516763197},
};

static const long got_at_first[][4] = { /* by PE */
    {7110741355452065487, -115448730630689614, -4331895294793323690, 7633419920034735373},
    {-3742722350584583869, -7033065747940371075, 5415788094841234254, -6337797589987146750},
    {5814635381966907047, 1969754727233476706, -8522710516755991362, -7676895948513009302},
};

static const long source_2_at_first[][4] = { /* by PE */
    {7816726818588265067, 6649619284738528379, 2633507749565203502, -1569372074262171633},
    {-2840418294391902648, 3421770324106071570, 45085078347891784, -4231789509961877691},
    {4890042795564887037, -5607637098720115901, 5169797925470170647, 7246177866196974264},
};

static const long dest_2_at_first[][4] = { /* by PE */
    {-6196765715214076842, -433228884223121386, -7936727161894016320, -593900931135874828},
    {8339189100963959403, 3866766261044744048, -1750079669069992293, 1612223560497961637},
    {-1316843929885892370, -2581822318938863670, -7283320288879370634, -5199999386643001729},
};

static const long got_2_at_first[][4] = { /* by PE */
    {-6264272019891032768, -5521299993521653517, -2590087621611027585, 5051145789435597785},
    {8774615049936323151, -5688240272387059294, -132943028110946334, -6800599281053308899},
    {-6508199810213473331, -6629862738043482841, -2564789096163107966, 7839437626353022111},
};

static long *counter;
static shmem_ctx_t ctx;
static long *source;
static long *dest;
static long *got;
static shmem_ctx_t ctx_2;
static long *source_2;
static long *dest_2;
static long *got_2;

static void *work(void *thread)
{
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

int main(void)
{
    int provided = 0;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    if (provided != SHMEM_THREAD_MULTIPLE)
        skip("the library allows only one thread");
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
    for (int attempt = 0; attempt < 10000; attempt++) {
        *counter = 0;
        for (long i = 0; i < 4; i++)
            source[i] = source_at_first[me][i];
        for (long i = 0; i < 4; i++)
            dest[i] = dest_at_first[me][i];
        for (long i = 0; i < 4; i++)
            got[i] = got_at_first[me][i];
        for (long i = 0; i < 4; i++)
            source_2[i] = source_2_at_first[me][i];
        for (long i = 0; i < 4; i++)
            dest_2[i] = dest_2_at_first[me][i];
        for (long i = 0; i < 4; i++)
            got_2[i] = got_2_at_first[me][i];

        shmem_barrier_all();

        run_threads(2, work);

        shmem_barrier_all();
    }

    shmem_finalize();
    return 0;
}
