/* Waits and tests. */
#pragma once

namespace rocshmem {

#define ON_MANY(side, form, Wanted)                                                                \
    side void rocshmem_int_wait_until_all##form(int *ivars, size_t nelems, const int *status,      \
                                                int cmp, Wanted wanted);                           \
    side size_t rocshmem_int_wait_until_any##form(int *ivars, size_t nelems, const int *status,    \
                                                  int cmp, Wanted wanted);                         \
    side size_t rocshmem_int_wait_until_some##form(int *ivars, size_t nelems, size_t *indices,     \
                                                   const int *status, int cmp, Wanted wanted);
#define WAITS(side)                                                                                \
    side void rocshmem_int_wait_until(int *ivar, int cmp, int wanted);                             \
    side int rocshmem_int_test(int *ivar, int cmp, int wanted);                                    \
    ON_MANY(side, , int)                                                                           \
    ON_MANY(side, _vector, int *)
WAITS(__host__)
WAITS(__device__)
#undef ON_MANY
#undef WAITS

} // namespace rocshmem
