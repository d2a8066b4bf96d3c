# Known failures of Open MPI 5, as seen on 5.0.11 with UCX over shared memory.
schema: 1
library: Open MPI
versions: "5"
expect:
  - reason: On 3 or more PEs, test_lock can take a static lock that another PE holds.
    tester: test_lock
    pes: ">=3"
    remote: static
    race: true

  - reason: On 3 or more PEs, set_lock can give a static lock to two PEs at once.
    tester: lock
    pes: ">=3"
    remote: static
    race: true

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
