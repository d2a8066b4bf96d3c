/* What the parts of the stand-in for libshmem.so share. */
#pragma once
#include <shmem.h>

#include <atomic>

#include "device.hpp"

constexpr int MAX_PES = 32;

struct Team {
    int start, stride, size; /* in the world's numbers; a size of 0 marks a free handle */

    int member(int rank) const { return start + rank * stride; }
    int rank_of(int pe) const; /* or -1 */
};

/* The head of the memory that all PEs map. Their heaps follow it. */
struct alignas(4096) Shared {
    /* How often each PE has come to the hosts' barrier, and to that of each possible team. */
    std::atomic<int> host_arrivals[MAX_PES];
    std::atomic<int> team_arrivals[MAX_PES][MAX_PES][MAX_PES + 1][MAX_PES];
};

struct Job {
    int pe = -1, pes = -1;
    data_op_engine_type_t engine;
    Shared *shared;
    char *heap; /* a device address */
    size_t heap_bytes;
    aclrtStream own_stream;      /* the host calls queue their kernels here */
    device::Queue *engine_queue; /* what SDMA or RoCE has yet to move */
};
extern Job job;

/* Whether $STAND_IN_FAULT names this fault. */
bool planted(const char *fault);
/* Where `pe` really keeps the bytes at this address of the heap. */
char *symmetric(const void *address, size_t bytes, int pe);
/* An invalid handle is a misuse. */
Team team_of(aclshmem_team_t handle);
void poll_until(const std::function<bool()> &done);
/* A barrier of the members, on a counter for each. It completes nothing. */
void meet(std::atomic<int> *arrivals, Team team);
/* The barrier of start-up and the heap. It knows nothing of streams. */
void meet_hosts();
