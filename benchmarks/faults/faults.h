/* The faults: FAULT(name, the PEs that its program needs, what goes wrong).
 * Each needs two or more things to meet. shim.c injects them, and programs.c shows them,
 * each with the files that it includes. */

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

/* A second set, of the same kinds. One routine in one type, and one more condition. */
FAULT(own_fetch_and_too_new, 1, "uint32_atomic_fetch_and on the caller itself returns the new value")
FAULT(xor_never_retries, 2, "ulong_atomic_xor is a compare-and-swap that gives up if another PE came between")
FAULT(swap_returns_low_half, 2, "int_atomic_swap at an address of 4 modulo 8 returns the int before its target")
FAULT(lone_set_unfenced, 2, "a fence does not order long_atomic_set unless a put is pending too")
FAULT(batch_forgets_stride, 2, "iget64 of over 128 elements steps from batch to batch without the source's stride")

/* Protocols for a band of sizes, and vector paths. */
FAULT(inline_forgets_header, 2, "a non-blocking put of 105 to 128 bytes delivers 104")
FAULT(full_fragment_dropped, 2, "a get of 16 to 128 KiB loses its last fragment of 8 KiB if that is full")
FAULT(ring_overwrites_input, 2, "a sum in place of 2 to 64 KiB adds its last segment's result to itself")
FAULT(vector_xor_stops_early, 2, "an xor reduction of 8, 12, 16 ... elements leaves the last 4 unreduced")
FAULT(vector_alltoalls_dense, 2, "alltoalls of a multiple of 4 elements to a dense dest takes its source for dense")

/* Trees past 4 PEs, and active sets that start late. */
FAULT(odd_leaf_left_out, 5, "an integer min on 5, 7, 9 ... members leaves out the last one's operand")
FAULT(relayed_in_whole_words, 5, "in collect32, members past the fourth lose the last of 3, 5, 7 ... elements")
FAULT(pairwise_skips_partners, 5, "alltoall on over 4 members skips the pairs whose ranks' xor is no rank")
FAULT(root_taken_for_pe, 3, "a broadcast on a dense set that starts late takes its root for a PE's number if it can")
FAULT(late_set_quiets_ranks, 3, "a barrier on a set that starts late completes non-blocking puts by rank, not by PE")

/* History. */
FAULT(iput_reuses_layout, 2, "an iput no longer than the last, of its element size and to its PE, keeps its smaller stride")
FAULT(realloc_keeps_first_size, 1, "a block that grows a second time keeps only as many bytes as it first had")
FAULT(new_context_inherits, 2, "the first quiet on a context created after a destroy completes no non-blocking put")
FAULT(fence_disarms_quiet, 2, "a quiet straight after a fence does not complete non-blocking gets")
FAULT(inner_unlock_no_quiet, 2, "clear_lock does not complete puts while the caller holds another lock")
FAULT(get_ring_overruns, 2, "a quiet completes only the newest 16384 non-blocking gets")

/* A late PE that is busy inside the library. */
FAULT(early_sum_adds_twice, 2, "a member that a sum finds in another call adds its own operand twice")
FAULT(early_block_misfiled, 2, "a member that an fcollect finds in another call swaps the first block and its own")
FAULT(early_malloc_shifts, 2, "a PE that a malloc finds in another call gets its block 64 bytes further on")
FAULT(busy_holder_grants_lock, 2, "a lock's holder that makes 8 calls while a PE waits in set_lock lets that PE in")
