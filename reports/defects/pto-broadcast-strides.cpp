/* PTO 9.1.0: a wrong result from TBROADCAST. The check of `seen_dest` fails.
 * Rule TILE-3: When a tile broadcast returns, every other member holds the root's tile. The root
 * is a rank in the team.
 * Written by shmemtest from case tile_broadcast/wg/pes=2,source_layout=padded,tile=2x2 */
#include <cstdint>
#include <pto/pto-inst.hpp>
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int me, npes, wrong;

/* The PEs are processes, whose heaps lie side by side in shared memory. A team is a barrier. */
constexpr long HEAP = 1L << 30;
using team_t = pthread_barrier_t *;
static char *heaps;
static team_t world;

template <typename T> static T *on_pe(int pe, T *own) {
    return (T *)((char *)own + (pe - me) * HEAP);
}

static void *symmetric_malloc(size_t bytes) {
    static size_t used;
    char *block = heaps + me * HEAP + used;
    used += (bytes / 256 + 1) * 256;
    return block;
}

static team_t new_team(int size) {
    team_t team = on_pe(0, (team_t)symmetric_malloc(sizeof *team));
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    if (me == 0)
        pthread_barrier_init(team, &shared, size);
    if (world)
        pthread_barrier_wait(world);
    return team;
}

/* Returns in each PE. The first process waits for them, and takes them along if one crashes. */
static void start_pes(int count) {
    npes = count;
    heaps = (char *)mmap(nullptr, npes * HEAP, PROT_READ | PROT_WRITE,
            MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert(heaps != MAP_FAILED);
    world = new_team(npes);
    for (me = 0; me < npes; me++)
        if (fork() == 0)
            return (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    int status, worst = 0;
    while (wait(&status) > 0) {
        if (WIFSIGNALED(status))
            _exit(128 + WTERMSIG(status));
        worst |= WEXITSTATUS(status);
    }
    _exit(worst);
}

namespace comm = pto::comm;
constexpr int ANY = pto::DYNAMIC;
using Shape = pto::Shape<ANY, ANY, ANY, ANY, ANY>;
using Stride = pto::Stride<ANY, ANY, ANY, ANY, ANY>;
template <typename T> using Tensor = pto::GlobalTensor<T, Shape, Stride, pto::Layout::ND>;
template <typename T>
using Staging = pto::Tile<pto::TileType::Vec, T, 128, 128, pto::BLayout::RowMajor, ANY, ANY>;

static void expect(const char *name, long i, long double got, long double want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %.20Lg, expected %.20Lg\n", me, name, i, got,
                want);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

int main() {
    start_pes(2);

    float *source = (float *)symmetric_malloc(25 * sizeof *source);
    float *dest = (float *)symmetric_malloc(4 * sizeof *dest);
    float seen_dest[4] = {};
    for (long i = 0; i < 25; i++) source[i] = pattern(1, me, i);
    for (long i = 0; i < 4; i++) dest[i] = pattern(2, me, i);

    pthread_barrier_wait(world);
    pthread_barrier_wait(world);
    if (me == 0) {
        Shape shape(1, 1, 1, 2, 2);
        Stride dest_stride(1, 1, 1, 2, 1), source_stride(1, 1, 1, 5, 1);
        Tensor<float> members[] = {
            {on_pe(0, dest), shape, dest_stride},
            {on_pe(1, dest), shape, dest_stride},
        };
        comm::ParallelGroup<Tensor<float>> group(members, 2, 0);
        Tensor<float> own(source, shape, source_stride);
        Staging<float> ping(2, 2);
        pto::TASSIGN(ping, 0);
        comm::TBROADCAST(group, own, ping);
    }
    pthread_barrier_wait(world);
    memcpy(seen_dest, dest, 4 * sizeof(float));

    pthread_barrier_wait(world);
    for (long i = 0; i < 2; i++) {
        for (long j = 0; j < 2; j++)
            expect("seen_dest", i * 2 + j, seen_dest[i * 2 + j], pattern(1, 0, i * 5 + j));
    }

    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
