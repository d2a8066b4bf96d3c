/* What the host and the kernels share. */
#pragma once
#include "gpu.h"

/* In host memory, so that it can be read while a kernel runs and after one has faulted. */
struct watch {
    volatile int64_t moved;     /* changes whenever a group makes progress */
    volatile int64_t heartbeat; /* changes for as long as the host waits for the kernel */
    volatile int64_t refused;   /* 1 + the group whose `require` failed */
    volatile int64_t unknown;   /* 1 + a step that the kernel does not know */
    volatile int64_t abandoned; /* a polling loop gave up, since the heartbeat had stopped */
    volatile int64_t position[MAX_GROUPS];
};

/* One phase, in device memory. A routine's step holds the address of its device_call as `op`. */
struct kernel_phase {
    const struct lane *lanes;
    const struct step *steps;
    const struct operand *operands;
    char *spaces[SPACE_COUNT];
    int callers;
    int unit; /* the level of one group */
    struct watch *watch;
};

/* Both take a kernel_phase, and this much dynamic shared memory. */
const void *phase_kernel(bool timed);
size_t phase_kernel_shared_bytes(const kernel_phase &phase);

/* A timed loop whose body is `window` calls of one routine, and perhaps a quiet. */
struct lean_lane {
    int64_t busy, operands[MAX_OPERANDS];
};
struct lean_phase {
    const lean_lane *lanes;
    struct watch *watch;
    int callers, times, window, quiets, report_mask;
};
void enter_lean_loop(int routine, int quiet, const void *kernel);

void queue_combine(void *dest, const void *source, size_t count, int64_t op, int64_t type);
void queue_delay(int64_t microseconds);
