# Known failures of Open MPI 4, as seen on 4.1.4 over shared memory, with UCX 1.13.1 to 1.22.
schema: 1
library: Open MPI
versions: "4"
expect:
  - reason: &absent Of OpenSHMEM 1.4's atomics for fixed-width types, only the bitwise ones exist.
    tester: [atomic, atomic_contention]
    dtype: &typedefs [int32, int64, uint32, uint64, size, ptrdiff]
    op: [add, compare_swap, fetch, fetch_add, fetch_inc, inc, set, swap]
    spelling: [typed, cxx]
    status: fail
  - reason: *absent
    tester: prototype
    dtype: *typedefs
    call: [atomic_add, "atomic_*swap", atomic_fetch, atomic_fetch_add, "atomic_*inc", atomic_set]
    spelling: [typed, cxx]
    status: fail

  # The version cannot tell builds apart: conda-forge's of the same release is right.
  - &bitwise
    reason: Debian's build of UCX leaves a wrong value after fetch_and, fetch_or and fetch_xor.
    stack: {ucx: "1.13.1"}
    env: {OMPI_MCA_atomic: ["", ucx]}
    tester: [atomic, atomic_contention]
    op: [fetch_and, fetch_or, fetch_xor]
    remote: heap
    status: fail
  # On a static variable, only where a PE aims at itself through the default context.
  - {<<: *bitwise, remote: static, ctx: default, tester: atomic_contention}
  - {<<: *bitwise, remote: static, ctx: default, peer: self}
  - {<<: *bitwise, remote: static, ctx: default, pes: 1}

  - &stack
    reason: compare_swap on a 32-bit integer overwrites the stack, and the PE aborts.
    tester: [atomic, atomic_contention]
    op: compare_swap
    dtype: [int, uint]
    status: crash
  - {<<: *stack, dtype: [int32, uint32], spelling: generic}

  - &signed
    reason: test and wait_until compare unsigned variables as signed.
    tester: test
    dtype: [ushort, uint, ulong, ulonglong, uint32, uint64, size]
    status: fail
    witness: test/host/pes=2,dtype=uint64
  - {<<: *signed, tester: wait_until, status: timeout, witness: "wait_until/host/pes=2,dtype=uint64"}

  - reason: &overtakes UCX lets an atomic on the heap overtake a put to a static variable, despite a fence.
    stack: {ucx: "<1.16"}
    tester: fence
    remote: static
    call: [p, put, put_nbi, iput]
    status: fail
    race: true
  - reason: *overtakes
    stack: {ucx: "<1.16"}
    tester: litmus
    shape: message_passing
    write: add
    remote: static
    status: fail
    race: true

  - reason: SHMEM_SYMMETRIC_SIZE is ignored, and the heap stays at 256 MiB.
    tester: heap_size
    status: fail
    arguable: true
    witness: heap_size/host/pes=2

  - reason: malloc, calloc and realloc align a block to 8 bytes, not to the 16 that any type needs.
    tester: malloc_aligned
    env: {OMPI_MCA_memheap: ["", ptmalloc]}
    call: [malloc, calloc, realloc]
    status: fail

  - reason: calloc zeroes the block after its barrier, and so wipes a put that follows at once.
    tester: malloc_then_put
    call: calloc
    status: fail
    race: true

  - reason: calloc lets count * size wrap round, and returns a small block rather than null.
    tester: malloc_too_much
    ask: product
    status: fail

  - reason: A put or get of no elements aborts the job if its pointers are null.
    tester: null_transfer
    status: crash

  - reason: test drives no progress, so a polling PE never sees an atomic on a static variable.
    tester: test
    remote: static
    status: timeout
    arguable: true
    witness: test/host/pes=2,remote=static
  - reason: test drives no progress, so a polling PE stalls the first call on a peer's new context.
    tester: fuzz
    routine: shmem_*_test
    status: timeout
    arguable: true
    race: true

  - reason: While a PE polls a static lock with test_lock, the holder's clear_lock never ends.
    tester: lock_handover
    call: test_lock
    remote: static
    status: timeout
    arguable: true
    witness: lock_handover/host/pes=2,call=test_lock,remote=static

  - reason: UCX lets quiet return before a non-blocking get from a static variable has arrived.
    stack: {ucx: "<1.16"}
    tester: [get, get_sweep]
    call: get_nbi
    remote: static
    status: fail
    race: true

  - reason: UCX lets quiet return before a put_nbi to a static variable has read its source.
    stack: {ucx: "<1.16"}
    tester: [put, put_sweep]
    call: put_nbi
    remote: static
    status: fail
    race: true

  - reason: &serialized Threads that each use a serialized context of their own can crash.
    tester: host_threads
    ctx: serialized
    status: crash
    race: true
  - {reason: *serialized, during: stop, threads: "yes", status: crash, race: true}

  - reason: quiet and barrier_all can return before many atomics on a static variable are applied.
    tester: atomic_contention
    op: [add, and, inc, or, xor]
    remote: static
    status: fail
    race: true

  - reason: The generic g and atomic fetch do not compile on a pointer to const.
    tester: prototype
    call: [g, atomic_fetch]
    spelling: [generic, deprecated_generic]
    status: fail

  - reason: There is no mpp/shmemx.h.
    tester: header
    file: mpp_shmemx
    status: fail

  - reason: The deprecated _SHMEM_VENDOR_STRING is not defined.
    tester: constant
    constant: vendor_string
    underscore: "yes"
    status: fail

  # The rest show only under the settings of openmpi-sweep.
  - &operand
    reason: The basic atomics take their operand for an address.
    env: {OMPI_MCA_atomic: basic}
    tester: [atomic, atomic_contention]
    op: [add, and, fetch, fetch_add, fetch_and, fetch_inc, fetch_or, fetch_xor, inc, or, xor]
    status: crash
  - <<: *operand
    reason: The basic swap and set leave their target as it was.
    op: [swap, set]
    status: fail
  - <<: *operand
    reason: The basic compare_swap always writes if its condition is 0.
    tester: atomic_contention
    op: compare_swap
    status: fail
    race: true

  - reason: The tournament fcollect writes past dest unless the team's size is a power of two.
    env: {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_collect_alg: 1}
    routine: "shmem_fcollect*"
    status: fail
    witness: allgather/host/pes=3

  - reason: UCX lets the basic collectives' flag overtake their puts to a static variable.
    stack: {ucx: "<1.16"}
    env: {OMPI_MCA_scoll: basic}
    tester: [allgather, broadcast, collect, reduce, alltoall, alltoalls]
    memory: [static, mixed]
    status: fail
    race: true

  - reason: A basic barrier polls without progress, so a peer's access to a static variable hangs.
    env: {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_barrier_alg: [0, 1, 2, 3]}
    tester: [barrier_all, sync_all, team_barrier, team_sync]
    memory: static
    status: timeout
    race: true
