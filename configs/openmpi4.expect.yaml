# Known failures of Open MPI 4, as seen on 4.1.4 with UCX over shared memory.
schema: 1
library: Open MPI
versions: "4"
expect:
  - reason: Of OpenSHMEM 1.4's atomics for fixed-width types, only the bitwise ones exist.
    tester: [atomic, atomic_contention]
    dtype: [int32, int64, uint32, uint64, size, ptrdiff]
    op: [add, compare_swap, fetch, fetch_add, fetch_inc, inc, set, swap]

  - &bitwise
    reason: fetch_and, fetch_or and fetch_xor leave a wrong value in the target.
    tester: [atomic, atomic_contention]
    op: [fetch_and, fetch_or, fetch_xor]
    remote: heap
  # On a static variable, only where a PE aims at itself through the default context.
  - {<<: *bitwise, remote: static, ctx: default, tester: atomic_contention}
  - {<<: *bitwise, remote: static, ctx: default, peer: self}
  - {<<: *bitwise, remote: static, ctx: default, pes: 1}

  - reason: compare_swap on a 32-bit integer overwrites the stack, and the PE aborts.
    tester: [atomic, atomic_contention]
    op: compare_swap
    dtype: [int, uint]

  - reason: test and wait_until compare unsigned variables as signed.
    tester: [test, wait_until]
    dtype: [ushort, uint, ulong, ulonglong, uint32, uint64, size]
    witness: ["test/host/pes=2,dtype=uint64", "wait_until/host/pes=2,dtype=uint64"]

  - reason: An atomic on the heap overtakes a put to a static variable, in spite of a fence.
    tester: fence
    remote: static
    call: [p, put, put_nbi, iput]
    race: true

  - reason: SHMEM_SYMMETRIC_SIZE is ignored, and the heap stays at 256 MiB.
    tester: heap_size
    witness: heap_size/host/pes=2

  - reason: malloc, calloc and realloc align a block to 8 bytes, not to the 16 that any type needs.
    tester: malloc_aligned
    call: [malloc, calloc, realloc]

  - reason: calloc zeroes the block after its barrier, and so wipes a put that follows at once.
    tester: malloc_then_put
    call: calloc
    race: true

  - reason: calloc lets count * size wrap round, and returns a small block rather than null.
    tester: malloc_too_much
    ask: product

  - reason: A put or get of no elements aborts the job if its pointers are null.
    tester: null_transfer

  - reason: test drives no progress, so a polling PE never sees an atomic on a static variable.
    tester: test
    remote: static
    witness: test/host/pes=2,remote=static

  - reason: While a PE polls a static lock with test_lock, the holder's clear_lock never ends.
    tester: lock_handover
    call: test_lock
    remote: static
    witness: lock_handover/host/pes=2,call=test_lock,remote=static

  - reason: quiet can return before a non-blocking get from a static variable has arrived.
    tester: get
    call: get_nbi
    remote: static
    status: fail
    race: true

  - reason: quiet can return before a non-blocking put to a static variable has read its source.
    tester: put
    call: put_nbi
    remote: static
    status: fail
    race: true

  - reason: Threads that each use a serialized context of their own can crash in UCX.
    tester: host_threads
    ctx: serialized
    status: crash
    race: true
