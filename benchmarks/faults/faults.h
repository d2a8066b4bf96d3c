/* The faults: FAULT(name, the PEs that its program needs, what goes wrong).
 * Each needs two or more things to meet. shim.c injects them, and programs.c shows them. */

/* One routine in one type, and one more condition. */
FAULT(third_keeps_operand, 3, "in a long double sum of up to 32 elements on 3 PEs, the third keeps its operand")
FAULT(short_put_loses_tail, 2, "short_put of an even count to an address of 2 modulo 4 loses its last element")
FAULT(own_iget_one_stride, 1, "double_iget from the caller itself uses the smaller stride for its source")
FAULT(fetch_inc_in_two_steps, 2, "int64_atomic_fetch_inc reads and writes in two steps")
FAULT(iput_passes_fence, 2, "a fence does not order iput32")
FAULT(get_length_wraps, 2, "uint16_get keeps its length in bytes in 16 bits")

/* Protocols for a band of sizes, and vector paths. */
FAULT(skewed_get_skips_head, 2, "a get of 640 to 959 bytes between unequally aligned addresses skips its first byte")
FAULT(medium_put_reads_late, 2, "a blocking put of 12 to 48 KiB reads its source after it has returned")
FAULT(vector_max_is_unsigned, 2, "short and int max of a multiple of 8 elements ignores signs")
FAULT(vector_iput_fills_gaps, 2, "iput of a multiple of 4 four-byte elements at stride 2 writes the gaps")

/* Trees past 4 PEs, and active sets that start late. */
FAULT(inner_node_sends_own, 6, "in a broadcast from a root other than 0, members 5 or more from the root get their parent's source")
FAULT(doubling_swaps_extras, 6, "fcollect on 6 or 7 members gives those past the fourth blocks 4 and 5 swapped")
FAULT(barrier_one_round_short, 5, "an active-set barrier of over 4 members does not join the first 4 and the rest")
FAULT(late_set_rotates, 4, "alltoall on a strided set that does not start at 0 rotates the blocks")

/* History. */
FAULT(merged_with_last_put, 3, "a small put that continues the last one's addresses goes to the last one's PE")
FAULT(staged_source_resent, 3, "a put from the last put's source, to another PE, sends the bytes of the last")
FAULT(get_outlives_put_nbi, 2, "a get within the last get's range misses the caller's completed put_nbi")
FAULT(fence_knows_last_pe, 3, "a fence orders non-blocking puts only to the PE that was last put to")
FAULT(calloc_trusts_freed, 1, "calloc of the size that was just freed does not clear the block")
FAULT(hole_too_small, 1, "the hole left by freeing an older block is given to a request of up to twice its size")
FAULT(older_context_drops, 2, "destroying a context that is not the newest drops its non-blocking puts")
FAULT(locks_are_a_stack, 2, "clear_lock releases the lock that was taken last, whichever is named")
FAULT(counter_wraps, 2, "the 32768th put or atomic add without a quiet is lost")

/* A late PE that is busy inside the library. */
FAULT(early_broadcast_cut, 2, "a broadcast that finds a member in another call delivers only 16 bytes to it")
FAULT(early_barrier_no_quiet, 2, "a barrier that finds a PE in another call does not complete its non-blocking puts")
