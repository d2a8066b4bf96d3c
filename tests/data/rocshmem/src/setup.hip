/* Start-up, memory, teams and contexts. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stand_in.hpp"

#define HIP(call) demand((call) == hipSuccess, #call " failed")

namespace stand_in {

Job host_job;
__device__ Job device_job;

__host__ void give_up(const char *why)
{
    fprintf(stderr, "stand-in: %s\n", why);
    abort();
}

__device__ __attribute__((noinline)) void give_up(const char *why)
{
    printf("stand-in: %s\n", why);
    abort();
}

} // namespace stand_in

namespace rocshmem {
using namespace stand_in;

__device__ rocshmem_ctx_t ROCSHMEM_CTX_DEFAULT = {};
__constant__ rocshmem_ctx_t ROCSHMEM_CTX_INVALID = {};
__constant__ rocshmem_team_t device::ROCSHMEM_TEAM_WORLD = nullptr, device::ROCSHMEM_TEAM_SHARED = nullptr;
rocshmem_team_t host::ROCSHMEM_TEAM_WORLD, host::ROCSHMEM_TEAM_SHARED;

/* Start-up */

static const char *setting(const char *name)
{
    demand(getenv(name), name);
    return getenv(name);
}

static Fault chosen_fault()
{
    const char *names[FAULTS] = {"",             "short_wave_put",   "idle_context",
                                 "aborting_get", "aborting_destroy", "lost_signal",
                                 "wide_sync",    "empty_launch"};
    const char *wanted = getenv("STAND_IN_FAULT");
    int fault = 0;
    while (wanted && strcmp(wanted, names[fault]))
        demand(++fault < FAULTS, "there is no such fault");
    return Fault(fault);
}

/* The PEs show each other their heaps in a file that all of them can open. */
static void map_heaps(const char *path)
{
    struct Board { hipIpcMemHandle_t heaps[MAX_PES]; int shown; };
    const int file = open(path, O_RDWR);
    demand(file >= 0 && !ftruncate(file, sizeof(Board)), "the job's file cannot be opened");
    Board *board = (Board *)mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    demand(board != MAP_FAILED, "the job's file cannot be mapped");
    HIP(hipIpcGetMemHandle(&board->heaps[job().pe], job().heaps[job().pe]));
    __atomic_fetch_add(&board->shown, 1, __ATOMIC_SEQ_CST);
    while (load(&board->shown) < job().pes)
        usleep(1000);
    for (int peer = 0; peer < job().pes; peer++)
        if (peer != job().pe)
            HIP(hipIpcOpenMemHandle((void **)&host_job.heaps[peer], board->heaps[peer],
                                    hipIpcMemLazyEnablePeerAccess));
}

/* global_exit reaches the other PEs as a signal that carries the status. */
static void listen_for_exit()
{
    struct sigaction action = {};
    action.sa_sigaction = [](int, siginfo_t *info, void *) { _exit(info->si_value.sival_int); };
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGRTMAX, &action, nullptr);
    counters(job().pe).process = getpid();
}

static void start(int pe, int pes, const char *path)
{
    demand(0 <= pe && pe < pes && pes <= MAX_PES, "a rank or the number of PEs is out of range");
    char *unit;
    host_job = {pe, pes, chosen_fault(), strtoull(setting("ROCSHMEM_HEAP_SIZE"), &unit, 10), {}};
    demand(!*unit, "ROCSHMEM_HEAP_SIZE counts bytes");
    HIP(hipMalloc((void **)&host_job.heaps[pe], job().heap_bytes));
    counters(pe) = {};
    counters(pe).always_taken = 1;
    listen_for_exit();
    map_heaps(path);

    const rocshmem_ctx_t context = world_context();
    const rocshmem_team_t world = host::ROCSHMEM_TEAM_WORLD = everyone(WORLD_SLOT).handle();
    const rocshmem_team_t shared = host::ROCSHMEM_TEAM_SHARED = everyone(SHARED_SLOT).handle();
    HIP(hipMemcpyToSymbol(HIP_SYMBOL(device_job), &host_job, sizeof host_job));
    HIP(hipMemcpyToSymbol(HIP_SYMBOL(ROCSHMEM_CTX_DEFAULT), &context, sizeof context));
    HIP(hipMemcpyToSymbol(HIP_SYMBOL(device::ROCSHMEM_TEAM_WORLD), &world, sizeof world));
    HIP(hipMemcpyToSymbol(HIP_SYMBOL(device::ROCSHMEM_TEAM_SHARED), &shared, sizeof shared));
    meet(HOST, everyone());
}

/* Under bin/launch, where rocSHMEM would ask MPI. */
void rocshmem_init()
{
    start(atoi(setting("PALS_RANKID")), atoi(setting("STAND_IN_PES")), setting("STAND_IN_JOB"));
}

/* The id is the path of a file that lasts only as long as this process. */
int rocshmem_get_uniqueid(rocshmem_uniqueid_t *id)
{
    const int file = memfd_create("stand-in", 0);
    snprintf((char *)id->data(), id->size(), "/proc/%d/fd/%d", getpid(), file);
    return file < 0;
}

int rocshmem_set_attr_uniqueid_args(int rank, int nranks, rocshmem_uniqueid_t *id, rocshmem_init_attr_t *attributes)
{
    *attributes = {rank, nranks, *id, nullptr};
    return ROCSHMEM_SUCCESS;
}

int rocshmem_init_attr(unsigned flags, rocshmem_init_attr_t *attributes)
{
    demand(flags == ROCSHMEM_INIT_WITH_UNIQUEID, "there is no MPI");
    start(attributes->rank, attributes->nranks, (const char *)attributes->uid.data());
    return ROCSHMEM_SUCCESS;
}

void rocshmem_finalize() { meet(HOST, everyone()); }
void rocshmem_info_get_name(char *name) { strcpy(name, ROCSHMEM_VENDOR_STRING); }

void rocshmem_global_exit(int status)
{
    fflush(nullptr);
    for (int peer = 0; peer < job().pes; peer++)
        if (peer != job().pe)
            sigqueue(counters(peer).process, SIGRTMAX, {status});
    _exit(status);
}

void rocshmem_info_get_version(int *major, int *minor)
{
    *major = ROCSHMEM_MAJOR_VERSION;
    *minor = ROCSHMEM_MINOR_VERSION;
}

/* Memory. Blocks are stacked, and the room of the topmost ones is used again once they are free. */

static struct Block { size_t begin, end; bool in_use; } blocks[4096] = {{0, sizeof(Counters), true}};
static Block *top = blocks;

/* The block has just the alignment that is asked for, and never twice that. */
static void *allocate(size_t alignment, size_t bytes, bool clears)
{
    char *heap = job().heaps[job().pe];
    const size_t begin = (top->end + alignment - 1) / (2 * alignment) * (2 * alignment) + alignment;
    if (!bytes || bytes > job().heap_bytes || begin + bytes > job().heap_bytes || top + 1 == std::end(blocks))
        return nullptr;
    *++top = {begin, begin + bytes, true};
    if (clears)
        memset(heap + begin, 0, bytes);
    meet(HOST, everyone());
    return heap + begin;
}

void *rocshmem_malloc(size_t size) { return allocate(128, size, false); }

void *rocshmem_calloc(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? nullptr : allocate(128, bytes, true);
}

/* A heap begins at a page, and that is all that the PEs' heaps have in common. */
void *rocshmem_align(size_t alignment, size_t size)
{
    return alignment && alignment <= 4096 ? allocate(alignment, size, false) : nullptr;
}

void rocshmem_free(void *address)
{
    if (!address)
        return;
    meet(HOST, everyone());
    Block *block = top;
    while (job().heaps[job().pe] + block->begin != address)
        demand(--block > blocks, "that block was never allocated");
    block->in_use = false;
    while (!top->in_use)
        top--;
}

/* Teams */

/* The lowest slot that no member of the parent uses, or -1. */
static int agree_on_slot(Team parent)
{
    uint64_t taken = 0;
    meet(HOST, parent);
    for (int rank = 0; rank < parent.size; rank++)
        taken |= load(&counters(parent.member(rank)).taken_slots);
    meet(HOST, parent);
    const int slot = __builtin_ctzll(~taken);
    return slot < TEAMS ? slot : -1;
}

int rocshmem_team_split_strided(rocshmem_team_t handle, int start, int stride, int size,
                                const rocshmem_team_config_t *, long, rocshmem_team_t *made)
{
    const Team parent = Team::of(handle);
    const int last = start + (size - 1) * stride;
    *made = ROCSHMEM_TEAM_INVALID;
    if (size < 1 || start < 0 || start >= parent.size || last < 0 || last >= parent.size)
        return ROCSHMEM_ERROR;
    const Team team = {int8_t(parent.member(start)), int8_t(parent.stride * stride), int8_t(size),
                       int8_t(agree_on_slot(parent))};
    if (team.slot < 0)
        return ROCSHMEM_ERROR;
    if (team.rank_of(job().pe) >= 0) {
        counters(job().pe).taken_slots |= 1ull << team.slot;
        *made = team.handle();
    }
    return ROCSHMEM_SUCCESS;
}

/* Each PE splits off its own row, and then its own column. Disjoint teams may share a slot. */
int rocshmem_team_split_2d(rocshmem_team_t parent, int xrange,
                           const rocshmem_team_config_t *, long, rocshmem_team_t *row,
                           const rocshmem_team_config_t *, long, rocshmem_team_t *column)
{
    *row = *column = ROCSHMEM_TEAM_INVALID;
    if (!parent || xrange < 1)
        return ROCSHMEM_ERROR;
    const int size = rocshmem_team_n_pes(parent), rank = rocshmem_team_my_pe(parent);
    const int across = xrange < size ? xrange : size, x = rank % across, first = rank - x;
    const int in_row = size - first < across ? size - first : across;
    const int in_column = (size - x + across - 1) / across;
    return rocshmem_team_split_strided(parent, first, 1, in_row, nullptr, 0, row) ||
           rocshmem_team_split_strided(parent, x, across, in_column, nullptr, 0, column);
}

void rocshmem_team_destroy(rocshmem_team_t team)
{
    if (team)
        counters(job().pe).taken_slots &= ~(1ull << Team::of(team).slot);
}

/* Queries */

#define QUERIES(side)                                                                              \
    side void rocshmem_query_thread(int *provided) { *provided = ROCSHMEM_THREAD_MULTIPLE; }       \
    side void *rocshmem_ptr(const void *dest, int pe) { return mapped(pe, dest); }                 \
    side int rocshmem_my_pe() { return job().pe; }                                                 \
    side int rocshmem_n_pes() { return job().pes; }                                                \
    side int rocshmem_team_my_pe(rocshmem_team_t team) { return Team::of(team).rank_of(job().pe); } \
    side int rocshmem_team_n_pes(rocshmem_team_t team) { return team ? Team::of(team).size : -1; }
QUERIES(__host__)
QUERIES(__device__)

static EITHER_SIDE int translate(Team from, int pe, Team to)
{
    return 0 <= pe && pe < from.size ? to.rank_of(from.member(pe)) : -1;
}

__host__ int rocshmem_team_translate_pe(rocshmem_team_t from, int pe, rocshmem_team_t to)
{
    return translate(Team::of(from), pe, Team::of(to));
}

#ifndef WITH_UNDEFINED_ROUTINE /* a build of the runner must get round one that does not link */
__device__ int rocshmem_team_translate_pe(rocshmem_team_t from, int pe, rocshmem_team_t to)
{
    return translate(Team::of(from), pe, Team::of(to));
}
#endif

/* Contexts */

int rocshmem_ctx_create(int64_t, rocshmem_ctx_t *ctx)
{
    *ctx = {new int(1), host::ROCSHMEM_TEAM_WORLD};
    return ROCSHMEM_SUCCESS;
}

/* The flag is kept, so that a later use of the context shows. */
void rocshmem_ctx_destroy(rocshmem_ctx_t ctx)
{
    team_of(ctx);
    *(int *)ctx.ctx_opaque = 0;
}

/* As in rocSHMEM, only the first thread hears of a refusal. */
__device__ int rocshmem_wg_team_create_ctx(rocshmem_team_t team, long, rocshmem_ctx_t *ctx)
{
    int *taken = counters(job().pe).taken_contexts, found = 0;
    if (!lane(WORKGROUP)) {
        found = team ? 0 : CONTEXTS;
        while (found < CONTEXTS && __atomic_exchange_n(&taken[found], 1, __ATOMIC_SEQ_CST))
            found++;
        *ctx = found < CONTEXTS ? rocshmem_ctx_t{&taken[found], team} : ROCSHMEM_CTX_INVALID;
    }
    gather(WORKGROUP);
    return found == CONTEXTS;
}

__device__ int rocshmem_wg_ctx_create(int64_t options, rocshmem_ctx_t *ctx)
{
    return rocshmem_wg_team_create_ctx(device::ROCSHMEM_TEAM_WORLD, options, ctx);
}

__device__ void rocshmem_wg_ctx_destroy(rocshmem_ctx_t *ctx)
{
    demand(job().fault != ABORTING_DESTROY, "this routine aborts, as it was told to");
    gather(WORKGROUP);
    if (!lane(WORKGROUP) && *ctx != ROCSHMEM_CTX_INVALID)
        demand(__atomic_exchange_n((int *)ctx->ctx_opaque, 0, __ATOMIC_SEQ_CST), "the context is not alive");
}

} // namespace rocshmem
