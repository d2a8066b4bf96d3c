/* What the runner needs of a library besides its routines: see runner.h. */
#define TINY_IMPLEMENTATION
#include "dialect.h"

#include <stdlib.h>
#include <string.h>

static char *heap;

void library_start(void)
{
    heap = tiny_init(getenv("TINY_FILE"), control->rank, control->ranks,
                     control->capacity[SPACE_HEAP]);
    control->pe = tiny_my_pe();
    control->pes = tiny_n_pes();
}

void library_stop(void) { tiny_barrier_all(); }

char *library_space(int64_t space, size_t bytes)
{
    return space == SPACE_HEAP ? heap : aligned_alloc(GUARD, (bytes / GUARD + 1) * GUARD);
}

void library_progress(void) {}

void library_barrier(void) { tiny_barrier_all(); }

void library_copy(void *dest, const void *source, size_t bytes, int64_t level)
{
    memcpy(dest, source, bytes);
}

void library_combine(void *dest, const void *source, size_t count, int64_t op, int64_t type,
                     int64_t level)
{
    combine(dest, source, count, op, type);
}

void library_delay(int64_t microseconds, int64_t level) { sleep_us(microseconds); }

int64_t library_run_phase(const struct phase *phase) { broken("Tiny has no streams or kernels"); }
