/* Open MPI 5.0.11: a hang in shmem_long_test.
 * no progress for 5 s; PE 0 is stuck in shmem_long_test(ivar_eq+4, cmp=eq,
 * value=3056934105860383001)
 * A test says at once, as 1 or 0, whether its comparison holds for the variable's own type.
 * Written by shmemtest from case test/host/pes=2,remote=static */
#include <shmem.h>
#include <assert.h>
#include <unistd.h>

static int me, npes;

static const long ivar_eq_at_first[] = {3056934105860383001, -6166437930994392807,
        3056934101565415705, 3056934105860383002, 3056934105860383000};

static const long tested_at_first[] = {3056934105860383001, -6166437930994392807,
        3056934101565415705, 3056934105860383002, 3056934105860383000};

static const long ivar_ne_at_first[] = {-7471430639590100011, 1751941392969708501,
        1751941397264675798, 1751941397264675796, 1751941397264675797};

static const long tested_2_at_first[] = {-7471430639590100011, 1751941392969708501,
        1751941397264675798, 1751941397264675796, 1751941397264675797};

static const long ivar_gt_at_first[] = {3344807945335441149, -5878564087224367363,
        -5878564091519334658, -5878564091519334660, -5878564091519334659};

static const long tested_3_at_first[] = {3344807945335441149, -5878564087224367363,
        -5878564091519334658, -5878564091519334660, -5878564091519334659};

static const long ivar_ge_at_first[] = {3125156470098649389, -6098215562461159123,
        -6098215566756126418, -6098215566756126419, -6098215566756126420};

static const long tested_4_at_first[] = {3125156470098649389, -6098215562461159123,
        -6098215566756126418, -6098215566756126419, -6098215566756126420};

static const long ivar_lt_at_first[] = {-4903052786817230127, 4320319245742578385,
        4320319250037545680, 4320319250037545682, 4320319250037545681};

static const long tested_5_at_first[] = {-4903052786817230127, 4320319245742578385,
        4320319250037545680, 4320319250037545682, 4320319250037545681};

static const long ivar_le_at_first[] = {-160341299500634131, -160341295205666836,
        -160341295205666835, 9063030741649108973, -160341295205666834};

static const long tested_6_at_first[] = {-160341299500634131, -160341295205666836,
        -160341295205666835, 9063030741649108973, -160341295205666834};

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

    static long ivar_eq[5];
    long *tested = shmem_malloc(5 * sizeof *tested);
    long *met = shmem_malloc(sizeof *met);
    static long ivar_ne[5];
    long *tested_2 = shmem_malloc(5 * sizeof *tested_2);
    long *met_2 = shmem_malloc(sizeof *met_2);
    static long ivar_gt[5];
    long *tested_3 = shmem_malloc(5 * sizeof *tested_3);
    long *met_3 = shmem_malloc(sizeof *met_3);
    static long ivar_ge[5];
    long *tested_4 = shmem_malloc(5 * sizeof *tested_4);
    long *met_4 = shmem_malloc(sizeof *met_4);
    static long ivar_lt[5];
    long *tested_5 = shmem_malloc(5 * sizeof *tested_5);
    long *met_5 = shmem_malloc(sizeof *met_5);
    static long ivar_le[5];
    long *tested_6 = shmem_malloc(5 * sizeof *tested_6);
    long *met_6 = shmem_malloc(sizeof *met_6);
    for (long i = 0; i < 5; i++)
        ivar_eq[i] = ivar_eq_at_first[i];
    for (long i = 0; i < 5; i++)
        tested[i] = tested_at_first[i];
    *met = 3056934105860383001;
    for (long i = 0; i < 5; i++)
        ivar_ne[i] = ivar_ne_at_first[i];
    for (long i = 0; i < 5; i++)
        tested_2[i] = tested_2_at_first[i];
    *met_2 = -7471430639590100011;
    for (long i = 0; i < 5; i++)
        ivar_gt[i] = ivar_gt_at_first[i];
    for (long i = 0; i < 5; i++)
        tested_3[i] = tested_3_at_first[i];
    *met_3 = 3344807945335441149;
    for (long i = 0; i < 5; i++)
        ivar_ge[i] = ivar_ge_at_first[i];
    for (long i = 0; i < 5; i++)
        tested_4[i] = tested_4_at_first[i];
    *met_4 = 3125156470098649389;
    for (long i = 0; i < 5; i++)
        ivar_lt[i] = ivar_lt_at_first[i];
    for (long i = 0; i < 5; i++)
        tested_5[i] = tested_5_at_first[i];
    *met_5 = -4903052786817230127;
    for (long i = 0; i < 5; i++)
        ivar_le[i] = ivar_le_at_first[i];
    for (long i = 0; i < 5; i++)
        tested_6[i] = tested_6_at_first[i];
    *met_6 = -160341299500634131;

    shmem_barrier_all();

    if (me == 0) {
        shmem_long_test(tested, SHMEM_CMP_EQ, 3056934105860383001);
        shmem_long_test(tested + 1, SHMEM_CMP_EQ, 3056934105860383001);
        shmem_long_test(tested + 2, SHMEM_CMP_EQ, 3056934105860383001);
        shmem_long_test(tested + 3, SHMEM_CMP_EQ, 3056934105860383001);
        shmem_long_test(tested + 4, SHMEM_CMP_EQ, 3056934105860383001);
        if (shmem_long_test(met, SHMEM_CMP_EQ, 3056934105860383001) != 0) {
            for (;;) {
                if (shmem_long_test(ivar_eq + 4, SHMEM_CMP_EQ, 3056934105860383001) != 0)
                    break;
            }
        }
        shmem_long_test(tested_2, SHMEM_CMP_NE, 1751941397264675797);
        shmem_long_test(tested_2 + 1, SHMEM_CMP_NE, 1751941397264675797);
        shmem_long_test(tested_2 + 2, SHMEM_CMP_NE, 1751941397264675797);
        shmem_long_test(tested_2 + 3, SHMEM_CMP_NE, 1751941397264675797);
        shmem_long_test(tested_2 + 4, SHMEM_CMP_NE, 1751941397264675797);
        if (shmem_long_test(met_2, SHMEM_CMP_NE, 1751941397264675797) != 0) {
            for (;;) {
                if (shmem_long_test(ivar_ne + 4, SHMEM_CMP_NE, 1751941397264675797) != 0)
                    break;
            }
        }
        shmem_long_test(tested_3, SHMEM_CMP_GT, -5878564091519334659);
        shmem_long_test(tested_3 + 1, SHMEM_CMP_GT, -5878564091519334659);
        shmem_long_test(tested_3 + 2, SHMEM_CMP_GT, -5878564091519334659);
        shmem_long_test(tested_3 + 3, SHMEM_CMP_GT, -5878564091519334659);
        shmem_long_test(tested_3 + 4, SHMEM_CMP_GT, -5878564091519334659);
        if (shmem_long_test(met_3, SHMEM_CMP_GT, -5878564091519334659) != 0) {
            for (;;) {
                if (shmem_long_test(ivar_gt + 4, SHMEM_CMP_GT, -5878564091519334659) != 0)
                    break;
            }
        }
        shmem_long_test(tested_4, SHMEM_CMP_GE, -6098215566756126419);
        shmem_long_test(tested_4 + 1, SHMEM_CMP_GE, -6098215566756126419);
        shmem_long_test(tested_4 + 2, SHMEM_CMP_GE, -6098215566756126419);
        shmem_long_test(tested_4 + 3, SHMEM_CMP_GE, -6098215566756126419);
        shmem_long_test(tested_4 + 4, SHMEM_CMP_GE, -6098215566756126419);
        if (shmem_long_test(met_4, SHMEM_CMP_GE, -6098215566756126419) != 0) {
            for (;;) {
                if (shmem_long_test(ivar_ge + 4, SHMEM_CMP_GE, -6098215566756126419) != 0)
                    break;
            }
        }
        shmem_long_test(tested_5, SHMEM_CMP_LT, 4320319250037545681);
        shmem_long_test(tested_5 + 1, SHMEM_CMP_LT, 4320319250037545681);
        shmem_long_test(tested_5 + 2, SHMEM_CMP_LT, 4320319250037545681);
        shmem_long_test(tested_5 + 3, SHMEM_CMP_LT, 4320319250037545681);
        shmem_long_test(tested_5 + 4, SHMEM_CMP_LT, 4320319250037545681);
        if (shmem_long_test(met_5, SHMEM_CMP_LT, 4320319250037545681) != 0) {
            for (;;) {
                if (shmem_long_test(ivar_lt + 4, SHMEM_CMP_LT, 4320319250037545681) != 0)
                    break;
            }
        }
        shmem_long_test(tested_6, SHMEM_CMP_LE, -160341295205666835);
        shmem_long_test(tested_6 + 1, SHMEM_CMP_LE, -160341295205666835);
        shmem_long_test(tested_6 + 2, SHMEM_CMP_LE, -160341295205666835);
        shmem_long_test(tested_6 + 3, SHMEM_CMP_LE, -160341295205666835);
        shmem_long_test(tested_6 + 4, SHMEM_CMP_LE, -160341295205666835);
        if (shmem_long_test(met_6, SHMEM_CMP_LE, -160341295205666835) != 0) {
            for (;;) {
                if (shmem_long_test(ivar_le + 4, SHMEM_CMP_LE, -160341295205666835) != 0)
                    break;
            }
        }
    } else {
        usleep(500);
        shmem_long_atomic_set(ivar_eq + 4, 3056934105860383001, 0);
        shmem_quiet();
        usleep(500);
        shmem_long_atomic_set(ivar_ne + 4, -7471430639590100011, 0);
        shmem_quiet();
        usleep(500);
        shmem_long_atomic_set(ivar_gt + 4, 3344807945335441149, 0);
        shmem_quiet();
        usleep(500);
        shmem_long_atomic_set(ivar_ge + 4, 3125156470098649389, 0);
        shmem_quiet();
        usleep(500);
        shmem_long_atomic_set(ivar_lt + 4, -4903052786817230127, 0);
        shmem_quiet();
        usleep(500);
        shmem_long_atomic_set(ivar_le + 4, -160341299500634131, 0);
        shmem_quiet();
    }

    shmem_finalize();
    return 0;
}
