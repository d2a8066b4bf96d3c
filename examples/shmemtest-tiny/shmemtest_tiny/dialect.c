/* What the runner needs of a library besides its routines: see runner.h. */
#define TINY_IMPLEMENTATION
#include "dialect.h"

#include <stdlib.h>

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
