/* Lanes, waves and workgroups. Only the device's thread uses them. */
#pragma once
#include <stdlib.h>

#include "fibre.h"
#include "runtime.h"

namespace hipcpu {

using LaneMask = uint64_t;
struct Wave;

/* What a lane has stopped for. */
enum class Request { STEP, BALLOT, READ_LANE, READ_FIRST_LANE, BARRIER, EXIT };

struct Lane {
    Fibre fibre;
    uint64_t *path, *path_end; /* its place in the program: see lockstep.py */
    Request request;
    int number;      /* in its wave */
    int source_lane; /* for READ_LANE */
    uint64_t offered, received;
    Wave *wave;
    dim3 thread;
    char nowhere[16]; /* takes its accesses past the end of a buffer */
};

struct Workgroup {
    struct SharedVariable {
        const void *identity; /* null for the dynamic shared memory */
        std::unique_ptr<char, decltype(&free)> bytes;
    };

    const KernelCode *code;
    void **arguments;
    dim3 index, block, grid;
    size_t dynamic_shared_bytes;
    std::vector<SharedVariable> shared;
    std::vector<Wave *> waves;
};

struct Wave {
    /* A wave, from a pool, whose lanes are about to start as the threads from `first_thread` on. */
    static Wave *start(Workgroup &workgroup, unsigned first_thread);
    void release();

    bool has_exited() const { return places == 0; }
    /* Runs for at most so many steps. In one step, the earliest lanes each go to their next stop. */
    Activity take_turn(int steps);
    /* Lets it leave the barrier, where `votes` threads of the workgroup have passed true. */
    void leave_barrier(int votes);

    /* The running lane calls these two. */
    uint64_t stop(Request request);
    void note_reading(uint64_t fingerprint);

    Workgroup *workgroup;
    bool at_barrier;
    int barrier_votes;
    int slowness; /* it sits out this many turns for each one that it takes, on average */

private:
    Wave();
    Lane &first_of(LaneMask mask) { return lanes[__builtin_ctzll(mask)]; }
    bool is_strictly_earliest(const Lane &lane);
    void park(Lane &lane);
    bool begin_step();
    Fibre &next_fibre();

    Lane lanes[64];
    char *stacks;
    /* The stopped lanes, grouped by their place in the program, the earliest last. */
    LaneMask lanes_at[64];
    int places;
    LaneMask yet_to_step; /* those of the present step that have not run yet */
    int steps_left;
    Activity activity;
    uint32_t recent_readings[512];
};

extern Lane *running_lane;

} // namespace hipcpu
