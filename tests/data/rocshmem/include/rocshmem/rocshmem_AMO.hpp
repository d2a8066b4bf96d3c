/* Atomics. */
#pragma once

namespace rocshmem {

#define UPDATE(type, T, op)                                                                        \
    STAND_IN_ON_BOTH(void, type##_atomic_##op, T *dest, T value, int pe)                           \
    STAND_IN_ON_BOTH(T, type##_atomic_fetch_##op, T *dest, T value, int pe)
UPDATE(int, int, add)
UPDATE(uint64, uint64_t, and)
UPDATE(uint64, uint64_t, or)
UPDATE(uint64, uint64_t, xor)
#undef UPDATE

STAND_IN_ON_BOTH(void, int_atomic_inc, int *dest, int pe)
STAND_IN_ON_BOTH(int, int_atomic_fetch_inc, int *dest, int pe)
STAND_IN_ON_BOTH(int, int_atomic_fetch, int *source, int pe) /* not const */
STAND_IN_ON_BOTH(void, int_atomic_set, int *dest, int value, int pe)
STAND_IN_ON_BOTH(int, int_atomic_swap, int *dest, int value, int pe)
STAND_IN_ON_BOTH(int, int_atomic_compare_swap, int *dest, int cond, int value, int pe)

} // namespace rocshmem
