/* What PTO leaves to its caller: heaps that every PE maps, teams, and a sync. */
#include "pto.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace {

constexpr size_t PAGE = 1 << 16;
constexpr int YIELDS = 200; /* before a waiting PE starts to sleep */

/* How many syncs a PE has entered with each peer, by team slot. Counted in pairs, so that a slot
   can pass to a team of other members with no reset. */
uint32_t *arrivals;
char *heaps;
size_t heap_bytes;

size_t whole_pages(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

uint32_t *arrival(int slot, int from, int to)
{
    return &arrivals[(slot * control->pes + from) * control->pes + to];
}

} // namespace

team_t to_team(int64_t operand)
{
    if (operand >= FIRST_HANDLE_ADDRESS)
        return *(team_t *)operand;
    return operand == TEAM_WORLD ? team_t{0, 1, (int32_t)control->pes, 0} : team_t{};
}

void *runner::address_on(int pe, const void *address)
{
    return (char *)address + (pe - control->pe) * (ptrdiff_t)heap_bytes;
}

int runner::team_split_strided(team_t parent, int start, int stride, int size, team_config_t *,
                               long, team_t *team)
{
    static unsigned splits; /* the same on every PE, since all split the world together */
    if (parent.slot || stride < 1)
        broken("the PTO runner splits only the world, and only upwards");
    int slot = 1 + splits++ % MAX_TEAMS, distance = control->pe - start;
    bool member = distance >= 0 && distance % stride == 0 && distance / stride < size;
    *team = member ? team_t{start, stride, size, slot} : team_t{};
    return 0;
}

void runner::quiet()
{
    for (const auto &event : pending)
        if (!event.Wait(session))
            abort(); /* the library's own report of a failed transfer */
    pending.clear();
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

int runner::team_sync(team_t team)
{
    for (int rank = 0; rank < team.size; rank++)
        __atomic_add_fetch(arrival(team.slot, control->pe, team.pe(rank)), 1, __ATOMIC_SEQ_CST);
    for (int rank = 0; rank < team.size; rank++) {
        uint32_t mine = *arrival(team.slot, control->pe, team.pe(rank));
        uint32_t *theirs = arrival(team.slot, team.pe(rank), control->pe);
        for (int64_t polls = 0; __atomic_load_n(theirs, __ATOMIC_ACQUIRE) == mine - 1; polls++)
            polls < YIELDS ? (void)sched_yield() : sleep_us(50);
    }
    return 0;
}

void library_start(void)
{
    control->pe = control->rank;
    control->pes = control->ranks;
    heap_bytes = whole_pages(control->capacity[SPACE_HEAP]) + PAGE;
    size_t counters = whole_pages((1 + MAX_TEAMS) * control->pes * control->pes * sizeof *arrivals);
    size_t bytes = counters + control->pes * heap_bytes;
    int file = atoi(getenv("SHMEMTEST_HEAPS"));
    void *memory = MAP_FAILED;
    if (!ftruncate(file, bytes))
        memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        broken("could not map the PEs' heaps: %m");
    arrivals = (uint32_t *)memory;
    heaps = (char *)memory + counters;
}

void library_stop(void) {}

char *library_space(int64_t space, size_t bytes)
{
    if (space == SPACE_HEAP)
        return heaps + control->pe * heap_bytes;
    return (char *)aligned_alloc(PAGE, whole_pages(bytes));
}

void library_progress(void) { sleep_us(200); /* peers need nothing from us but the core */ }

void library_barrier(void) { runner::barrier_all(); }

void library_combine(void *dest, const void *source, size_t count, int64_t op, int64_t type,
                     int64_t level)
{
    if (type != TYPE_HALF)
        return combine(dest, source, count, op, type);
    for (size_t i = 0; i < count; i++) {
        float a = ((half *)dest)[i], b = ((const half *)source)[i];
        combine(&a, &b, 1, op, TYPE_FLOAT);
        ((half *)dest)[i] = (half)a;
    }
}

/* A simulated AI core is a host thread. */
int64_t library_run_phase(const struct phase *kernel)
{
    struct phase threads = *kernel;
    threads.kind = PHASE_HOST;
    threads.samples = 0;
    int64_t start = now_ns();
    run_phase(&threads);
    return now_ns() - start;
}
