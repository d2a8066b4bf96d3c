/* The stand-in's start-up, memory, teams and stream calls. Hosts meet in a shared file. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>

#include <rocshmem/rocshmem.hpp>

#define MUST(holds)                                                                                \
    if (!(holds))                                                                                  \
    fprintf(stderr, "stand-in: not %s\n", #holds), exit(1)
#define CUDA(call) MUST((call) == cudaSuccess)

namespace stand_in {

Job host_job;
__device__ Job device_job;

static struct Board {
    cudaIpcMemHandle_t heaps[MAX_PES];
    std::atomic<uint64_t> sent[MAX_PES][MAX_PES], notes[MAX_PES][MAX_PES][2]; /* from, to */
} *board;
static uint64_t free_slots = (1ull << TEAMS) - 1;
static size_t heap_used = sizeof(Counters);
static cudaStream_t own_stream;

/* Waits for every member, and gives the bits that all their notes have. */
static uint64_t agree(Team team, uint64_t note)
{
    const int me = job().pe;
    MUST(team.rank_of(me) >= 0);
    for (int rank = 0; rank < team.size; rank++) {
        int pe = team.member(rank);
        board->notes[me][pe][~board->sent[me][pe] & 1] = note;
        board->sent[me][pe]++;
    }
    const time_t deadline = time(NULL) + 60;
    for (int rank = 0; rank < team.size; rank++) {
        int pe = team.member(rank);
        for (; board->sent[pe][me] < board->sent[me][pe]; usleep(20))
            MUST(time(NULL) < deadline);
        note &= board->notes[pe][me][board->sent[me][pe] & 1];
    }
    return note;
}

static uint64_t *packed(int start, int stride, int size, int slot)
{
    return (uint64_t *)(uint64_t)(start | uint8_t(stride) << 8 | size << 16 | slot << 24);
}

template <typename Body> static __global__ void run(Body body) { body(); }

template <typename Body> static void queue(cudaStream_t stream, Body body)
{
    run<<<1, 256, 0, stream>>>(body);
    CUDA(cudaGetLastError());
}

} // namespace stand_in

namespace rocshmem {
using namespace stand_in;

__device__ rocshmem_ctx_t ROCSHMEM_CTX_DEFAULT;
namespace device { __device__ rocshmem_team_t ROCSHMEM_TEAM_WORLD, ROCSHMEM_TEAM_SHARED; }
namespace host { rocshmem_team_t ROCSHMEM_TEAM_WORLD, ROCSHMEM_TEAM_SHARED; }

static void start(int pe, int pes, const std::string &id)
{
    MUST(pes <= MAX_PES && !id.empty() && getenv("ROCSHMEM_HEAP_SIZE"));
    const std::string name = "/rocshmem-stand-in-" + id;
    int file = shm_open(name.c_str(), O_RDWR | O_CREAT, 0600);
    MUST(file >= 0 && !ftruncate(file, sizeof(Board)));
    board = (Board *)mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    MUST(board != MAP_FAILED);

    char *unit;
    host_job = {pe, pes, strtoull(getenv("ROCSHMEM_HEAP_SIZE"), &unit, 10)};
    MUST(!*unit); /* it counts bytes */
    CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    CUDA(cudaStreamCreateWithFlags(&own_stream, cudaStreamNonBlocking));
    CUDA(cudaMalloc(&host_job.heaps[pe], host_job.heap_bytes));
    CUDA(cudaMemset(host_job.heaps[pe], 0, sizeof(Counters)));
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaIpcGetMemHandle(&board->heaps[pe], host_job.heaps[pe]));
    host_meet(everyone());
    shm_unlink(name.c_str());
    for (int peer = 0; peer < pes; peer++)
        if (peer != pe)
            CUDA(cudaIpcOpenMemHandle((void **)&host_job.heaps[peer], board->heaps[peer],
                                      cudaIpcMemLazyEnablePeerAccess));

    const rocshmem_team_t world = packed(0, 1, pes, WORLD_SLOT), shared = packed(0, 1, pes, SHARED_SLOT);
    const rocshmem_ctx_t context = {nullptr, world};
    host::ROCSHMEM_TEAM_WORLD = world, host::ROCSHMEM_TEAM_SHARED = shared;
    CUDA(cudaMemcpyToSymbol(device_job, &host_job, sizeof host_job));
    CUDA(cudaMemcpyToSymbol(device::ROCSHMEM_TEAM_WORLD, &world, sizeof world));
    CUDA(cudaMemcpyToSymbol(device::ROCSHMEM_TEAM_SHARED, &shared, sizeof shared));
    CUDA(cudaMemcpyToSymbol(ROCSHMEM_CTX_DEFAULT, &context, sizeof context));
    CUDA(cudaDeviceSynchronize());
    host_meet(everyone());
}

void rocshmem_init()
{
    MUST(getenv("STAND_IN_JOB"));
    start(atoi(getenv("PALS_RANKID")), atoi(getenv("STAND_IN_PES")), getenv("STAND_IN_JOB"));
}

int rocshmem_get_uniqueid(rocshmem_uniqueid_t *id)
{
    return snprintf((char *)id->data(), id->size(), "%d.%ld", getpid(), time(NULL)) < 0;
}

int rocshmem_set_attr_uniqueid_args(int rank, int ranks, rocshmem_uniqueid_t *id, rocshmem_init_attr_t *attributes)
{
    return *attributes = {rank, ranks, id}, 0;
}

int rocshmem_init_attr(unsigned how, rocshmem_init_attr_t *attributes)
{
    MUST(how == ROCSHMEM_INIT_WITH_UNIQUEID);
    return start(attributes->rank, attributes->ranks, (const char *)attributes->id->data()), 0;
}

void rocshmem_finalize()
{
    host_meet(everyone());
    for (int peer = 0; peer < job().pes; peer++)
        if (peer != job().pe)
            CUDA(cudaIpcCloseMemHandle(job().heaps[peer]));
    host_meet(everyone());
}

/* Blocks are aligned to 128 bytes and no more, and are never used again. */
void *rocshmem_malloc(size_t bytes)
{
    size_t offset = (heap_used + 127) / 256 * 256 + 128;
    if (!bytes || bytes > job().heap_bytes || offset + bytes > job().heap_bytes)
        return nullptr;
    heap_used = offset + bytes;
    host_meet(everyone());
    return job().heaps[job().pe] + offset;
}

void rocshmem_free(void *block)
{
    if (block)
        host_meet(everyone());
}

int rocshmem_team_split_strided(rocshmem_team_t from, int start, int stride, int size,
                                const rocshmem_team_config_t *, long, rocshmem_team_t *made)
{
    const Team parent = unpacked(from);
    const int slot = __builtin_ffsll(agree(parent, free_slots)) - 1;
    *made = slot < 0 ? nullptr : packed(parent.member(start), parent.stride * stride, size, slot);
    if (rocshmem_team_my_pe(*made) < 0)
        *made = nullptr;
    else
        free_slots ^= 1ull << slot;
    return slot < 0;
}

void rocshmem_team_destroy(rocshmem_team_t team)
{
    if (team)
        free_slots |= 1ull << unpacked(team).slot;
}

int rocshmem_team_translate_pe(rocshmem_team_t from, int rank, rocshmem_team_t to)
{
    return from && to ? unpacked(to).rank_of(unpacked(from).member(rank)) : -1;
}

int rocshmem_ctx_create(int64_t, rocshmem_ctx_t *ctx) { return *ctx = {nullptr, host::ROCSHMEM_TEAM_WORLD}, 0; }
void rocshmem_team_sync(rocshmem_team_t team) { host_meet(unpacked(team)); }
void host_meet(Team team) { agree(team, 0); }

static void queue_copy(void *dest, int to, const void *source, int from, size_t bytes, cudaStream_t stream)
{
    queue(stream, [=] __device__ { copy(WORKGROUP, dest, to, source, from, bytes); });
}

static void queue_meeting(Team team, cudaStream_t stream)
{
    queue(stream, [=] __device__ { meet(WORKGROUP, team); });
}

static void queue_signal(uint64_t *word, uint64_t value, bool adds, int pe, cudaStream_t stream)
{
    queue(stream, [=] __device__ { signal(WORKGROUP, word, value, adds, pe); });
}

void host_copy(void *dest, int to, const void *source, int from, size_t bytes)
{
    queue_copy(dest, to, source, from, bytes, own_stream);
    CUDA(cudaStreamSynchronize(own_stream));
}

void rocshmem_putmem_on_stream(void *dest, const void *source, size_t bytes, int pe, hipStream_t stream)
{
    queue_copy(dest, pe, source, job().pe, bytes, stream);
}

void rocshmem_getmem_on_stream(void *dest, const void *source, size_t bytes, int pe, hipStream_t stream)
{
    queue_copy(dest, job().pe, source, pe, bytes, stream);
}

void rocshmem_putmem_signal_on_stream(void *dest, const void *source, size_t bytes, uint64_t *word,
                                      uint64_t value, int op, int pe, hipStream_t stream)
{
    queue_copy(dest, pe, source, job().pe, bytes, stream);
    queue_signal(word, value, op == ROCSHMEM_SIGNAL_ADD, pe, stream);
}

void rocshmem_signal_wait_until_on_stream(uint64_t *word, int cmp, uint64_t value, hipStream_t stream)
{
    queue(stream, [=] __device__ { await(word, cmp, value); });
}

void rocshmem_signal_set_on_stream(uint64_t *word, uint64_t value, int pe, hipStream_t stream) { queue_signal(word, value, false, pe, stream); }
void rocshmem_signal_add_on_stream(uint64_t *word, uint64_t value, int pe, hipStream_t stream) { queue_signal(word, value, true, pe, stream); }
void rocshmem_quiet_on_stream(hipStream_t) {} /* each copy has ended with a fence */
void rocshmem_barrier_all_on_stream(hipStream_t stream) { queue_meeting(everyone(), stream); }
void rocshmem_sync_all_on_stream(hipStream_t stream) { queue_meeting(everyone(), stream); }
void rocshmem_barrier_on_stream(rocshmem_team_t team, hipStream_t stream) { queue_meeting(unpacked(team), stream); }
void rocshmem_team_sync_on_stream(rocshmem_team_t team, hipStream_t stream) { queue_meeting(unpacked(team), stream); }

void rocshmem_broadcastmem_on_stream(rocshmem_team_t handle, void *dest, const void *source,
                                     size_t bytes, int root, hipStream_t stream)
{
    const Team team = unpacked(handle);
    queue_meeting(team, stream);
    queue_copy(dest, job().pe, source, team.member(root), bytes, stream);
    queue_meeting(team, stream);
}

void rocshmem_alltoallmem_on_stream(rocshmem_team_t handle, void *dest, const void *source,
                                    size_t bytes, hipStream_t stream)
{
    const Team team = unpacked(handle);
    const char *mine = (const char *)source + team.rank_of(job().pe) * bytes;
    queue_meeting(team, stream);
    for (int rank = 0; rank < team.size; rank++)
        queue_copy((char *)dest + rank * bytes, job().pe, mine, team.member(rank), bytes, stream);
    queue_meeting(team, stream);
}

} // namespace rocshmem
