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
    int shared; /* the bytes of shared memory that the steps use */
    struct watch *watch;
};

/* It takes a kernel_phase, and this much dynamic shared memory behind that of the steps. */
const void *interpreting_kernel();
size_t interpreting_shared_bytes(const kernel_phase &phase);

/* A kernel for the phases with this key. It takes a kernel_phase whose operands have their space's
 * address added. Unless it `waits`, its workgroups need not be resident together. */
void enter_kernel(int64_t key, const void *kernel, bool waits);

void queue_combine(void *dest, const void *source, size_t count, int64_t op, int64_t type);
void queue_delay(int64_t microseconds);
