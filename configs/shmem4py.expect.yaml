# Known failures of shmem4py, as seen on Open MPI 4.1.4 over shared memory.
schema: 1
library: shmem4py
versions: "1.0"
expect:
  - reason: Bitwise atomics on int32 and int64 look for routines that OpenSHMEM does not have.
    routine: [atomic_*and, atomic_*or, atomic_*and_nbi, atomic_*or_nbi]
    symptom: crash
    when: {dtype: [int32, int64]}
    witness: atomic/host/pes=2,dtype=int32,op=fetch_or

  - reason: Its own wait_until_any and test_any always give the first element that qualifies.
    stack: {openmpi: "4"}
    tester: any_fairness
    routine: [wait_until_any*, test_any*]
    symptom: hang
    arguable: true

  # The rest are Open MPI's own, and are in its list too.
  - reason: Debian's build of UCX leaves a wrong value after fetch_and, fetch_or and fetch_xor.
    stack: {ucx: "1.13.1"}
    routine: [atomic_fetch_and, atomic_fetch_or, atomic_fetch_xor]
    symptom: [wrong, unwritten, misplaced]
    witness: atomic/host/pes=2,op=fetch_xor

  - reason: compare_swap on a 32-bit integer overwrites the stack, and the PE aborts.
    stack: {openmpi: "4"}
    routine: atomic_compare_swap
    symptom: crash
    when: {dtype: [int, uint, int32, uint32]}
    witness: atomic/host/pes=2,dtype=int,op=compare_swap

  - &signed
    reason: test and wait_until compare unsigned variables as signed.
    stack: {openmpi: "4"}
    routine: [test, test_a*, test_some*]
    symptom: [wrong, stale, hang]
    when: {dtype: [uint, ulong, ulonglong, uint32, uint64, size], cmp: [gt, ge, lt, le]}
    witness: test/host/pes=2,dtype=uint64
  - <<: *signed
    routine: [wait_until*, signal_wait_until]
    symptom: [wrong, stale, hang]
    witness: wait_until/host/pes=2,dtype=uint64

  - reason: As Open MPI is installed, it crashes in finalize. Other cases run with OMPI_MCA_memory set.
    stack: {openmpi: "4"}
    tester: init
    workarounds: no
    symptom: crash

  - reason: malloc and calloc align a block to 8 bytes, not to the 16 that any type needs.
    stack: {openmpi: ">=4, <6"}
    routine: [malloc, calloc]
    symptom: wrong
    tester: malloc_aligned

  - reason: calloc zeroes the block after its barrier, and so wipes a put that follows at once.
    stack: {openmpi: ">=4, <6"}
    routine: calloc
    symptom: [wrong, unwritten]
    tester: [malloc_then_put, fuzz]
    race: true
