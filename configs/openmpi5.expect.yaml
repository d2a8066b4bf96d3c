# Known failures of Open MPI 5, as seen on 5.0.11 with UCX 1.22 over shared memory.
schema: 1
library: Open MPI
versions: "5"
expect:
  # A lock's home is its address modulo the PE count, so a small power of two hides this.
  - &home
    reason: In a position-independent program, PEs disagree on a static lock's home, and share it.
    tester: [lock, lock_handover]
    pes: [3, 5, 6, 7, ">8"]
    remote: static
    status: fail
    race: true
  - {<<: *home, tester: test_lock, status: [fail, timeout]}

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

  - reason: While a PE polls a static lock with test_lock, the holder's clear_lock never ends.
    tester: lock_handover
    call: test_lock
    remote: static
    status: timeout
    arguable: true
    witness: lock_handover/host/pes=2,call=test_lock,remote=static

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

  - reason: The active-set shmem_sync exists only as a C11 macro, so C++ cannot call it.
    routine: shmem_sync
    spelling: cxx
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
