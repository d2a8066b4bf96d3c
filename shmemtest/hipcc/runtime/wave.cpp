/* Runs the lanes of a wave in lockstep. */
#include "wave.h"

#include <string.h>
#include <sys/mman.h>

#include <algorithm>

extern "C" {
uint64_t *hipcpu_path_end; /* of the running lane; compiled device code keeps it up to date */
}

namespace hipcpu {

constexpr size_t LANE_BYTES = 256 << 10; /* a GPU gives a lane at most half of this */
constexpr size_t PATH_BYTES = 512;
constexpr int STEPS_AFTER_WAITING = 8;

Lane *running_lane;
static Fibre scheduler;
static thread_local std::vector<Wave *> spare_waves; /* made at first use, which may precede main */
static thread_local bool is_in_lane;

/* Negative if `a` is earlier in the program than `b`, and zero if they are at the same stop. */
static inline int compare_places(const Lane &a, const Lane &b)
{
    for (const uint64_t *p = a.path, *q = b.path; p < a.path_end && q < b.path_end; p++, q++)
        if (*p != *q)
            return *p < *q ? -1 : 1;
    return (a.path_end - a.path) - (b.path_end - b.path);
}

template <typename Action> static inline void for_each_lane(LaneMask mask, Action action)
{
    for (; mask; mask &= mask - 1)
        action(__builtin_ctzll(mask));
}

static void run_lane()
{
    Lane &lane = *running_lane;
    lane.fibre.arrive();
    hipcpu_path_end = lane.path;
    lane.wave->workgroup->code->call(lane.wave->workgroup->arguments);
    lane.wave->stop(Request::EXIT);
}

/* For a signal handler, which may ask for the lane's coordinates only if this is true. */
extern "C" bool hipcpu_is_in_lane() { return is_in_lane; }

Wave::Wave()
{
    /* Pages are taken only as they are written. The part before the stacks lets the first lane live
     * to report an overflow, and the part after them is for the last lane's path. */
    stacks = (char *)mmap(nullptr, (wave_size() + 2) * LANE_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stacks == MAP_FAILED)
        fatal("no memory for the stacks of a wave");
}

Wave *Wave::start(Workgroup &workgroup, unsigned first_thread)
{
    if (spare_waves.empty())
        spare_waves.push_back(new Wave);
    Wave &wave = *spare_waves.back();
    spare_waves.pop_back();

    const dim3 block = workgroup.block;
    const int count = std::min<unsigned>(wave_size(), block.x * block.y * block.z - first_thread);
    for (int number = 0; number < count; number++) {
        /* A lane's stack grows down from where its path grows up. A long path runs on into the far
         * end of the next lane's stack. Staggering keeps lanes out of each other's cache lines. */
        char *stack = wave.stacks + (1 + number) * LANE_BYTES;
        const size_t stack_bytes = LANE_BYTES - PATH_BYTES - number * 64;
        const unsigned thread = first_thread + number;
        Lane &lane = wave.lanes[number];
        lane.fibre.prepare(stack, stack_bytes, run_lane);
        lane.path = lane.path_end = (uint64_t *)(stack + stack_bytes);
        lane.request = Request::STEP;
        lane.number = number;
        lane.wave = &wave;
        lane.thread = dim3(thread % block.x, thread / block.x % block.y, thread / block.x / block.y);
    }
    wave.workgroup = &workgroup;
    wave.at_barrier = false;
    wave.lanes_at[0] = ~LaneMask(0) >> (64 - count);
    wave.places = 1;
    wave.yet_to_step = 0;
    memset(wave.recent_readings, 0, sizeof wave.recent_readings);
    return &wave;
}

void Wave::release() { spare_waves.push_back(this); }

Activity Wave::take_turn(int steps)
{
    steps_left = steps;
    activity = {};
    Fibre &first = next_fibre();
    is_in_lane = true;
    if (&first != &scheduler)
        scheduler.switch_to(first);
    is_in_lane = false;
    /* To reach a barrier is no sign of either: a loop that polls may have one too. */
    if (!activity.waited && !at_barrier)
        activity.progressed = true;
    return activity;
}

uint64_t Wave::stop(Request request)
{
    Lane &lane = *running_lane;
    if (!lane.fibre.holds(__builtin_frame_address(0)))
        fatal("a thread of a kernel needs more than %zu KiB of stack", LANE_BYTES >> 10);
    lane.request = request;
    lane.path_end = hipcpu_path_end;
    if (request == Request::STEP && !yet_to_step && steps_left > 0 && is_strictly_earliest(lane)) {
        steps_left--; /* a lane that works alone need not queue up behind itself */
        return 0;
    }
    if (request != Request::EXIT)
        park(lane);
    Fibre &next = next_fibre();
    if (&next != &lane.fibre)
        lane.fibre.switch_to(next);
    return lane.received;
}

inline bool Wave::is_strictly_earliest(const Lane &lane)
{
    return places == 0 || compare_places(lane, first_of(lanes_at[places - 1])) < 0;
}

/* Files a lane that has stopped under its place in the program. */
inline void Wave::park(Lane &lane)
{
    const LaneMask bit = LaneMask(1) << lane.number;
    int at = places;
    for (; at > 0; at--) {
        const int order = compare_places(lane, first_of(lanes_at[at - 1]));
        if (order == 0) {
            lanes_at[at - 1] |= bit;
            return;
        }
        if (order < 0)
            break;
    }
    for (int place = places++; place > at; place--)
        lanes_at[place] = lanes_at[place - 1];
    lanes_at[at] = bit;
}

/* The next lane to run, or the scheduler if the turn is over. */
inline Fibre &Wave::next_fibre()
{
    if (!yet_to_step && !begin_step())
        return scheduler;
    running_lane = &first_of(yet_to_step);
    yet_to_step &= yet_to_step - 1;
    return running_lane->fibre;
}

/* Serves the request of the earliest lanes, which are the active ones. False if the turn is over. */
bool Wave::begin_step()
{
    if (places == 0 || steps_left-- <= 0)
        return false;
    const LaneMask active = lanes_at[places - 1];
    const Request request = first_of(active).request;
    if (request == Request::BARRIER) {
        /* As on AMD's hardware, it is the wave that arrives, whichever of its lanes are active. */
        at_barrier = true;
        barrier_votes = 0;
        for_each_lane(active, [&](int i) { barrier_votes += lanes[i].offered != 0; });
        return false;
    }
    if (request == Request::BALLOT) {
        LaneMask ballot = 0;
        for_each_lane(active, [&](int i) { ballot |= LaneMask(lanes[i].offered != 0) << i; });
        for_each_lane(active, [&](int i) { lanes[i].received = ballot; });
    } else if (request == Request::READ_FIRST_LANE) {
        for_each_lane(active, [&](int i) { lanes[i].received = first_of(active).offered; });
    } else if (request == Request::READ_LANE) {
        for_each_lane(active, [&](int i) {
            const int source = lanes[i].source_lane;
            lanes[i].received = (active >> source & 1) ? lanes[source].offered : 0;
        });
    }
    yet_to_step = active;
    places--;
    return true;
}

void Wave::leave_barrier(int votes)
{
    at_barrier = false;
    for_each_lane(lanes_at[places - 1], [&](int i) {
        lanes[i].request = Request::STEP;
        lanes[i].received = votes;
    });
}

/* A wave that reads the same value at the same address again is probably waiting, so its turn is
 * cut short. A wrong guess costs only time. */
void Wave::note_reading(uint64_t fingerprint)
{
    const uint64_t hash = fingerprint * 0x9e3779b97f4a7c15;
    uint32_t &recent = recent_readings[(hash >> 55) % std::size(recent_readings)];
    if (recent == uint32_t(hash >> 16)) {
        activity.waited = true;
        steps_left = std::min(steps_left, STEPS_AFTER_WAITING);
    } else {
        activity.progressed = true;
        recent = uint32_t(hash >> 16);
    }
}

} // namespace hipcpu
