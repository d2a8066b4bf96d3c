# Known failures of Open MPI 5, as seen on 5.0.11 with UCX 1.22 over shared memory.
schema: 1
library: Open MPI
versions: "5"
expect:
  # A lock's home is its address modulo the PE count, so a small power of two hides this.
  - reason: In a position-independent program, PEs disagree on a static lock's home, and share it.
    routine: [set_lock, test_lock, clear_lock]
    symptom: [wrong, unwritten, stale, hang]
    when: {memory: static, pes: [3, 5..7, ">8"]}
    race: true

  - reason: The active-set shmem_sync exists only as a C11 macro, so C++ cannot call it.
    routine: shmem_sync
    symptom: unbuilt
    when: {spelling: cxx}
    witness: prototype/host/pes=1,call=set_sync,dtype=none,spelling=cxx

  - reason: malloc, calloc and realloc align a block to 8 bytes, not to the 16 that any type needs.
    env: {OMPI_MCA_memheap: ["", ptmalloc]}
    routine: [malloc, calloc, realloc]
    symptom: wrong
    tester: malloc_aligned

  - reason: calloc zeroes the block after its barrier, and so wipes a put that follows at once.
    routine: calloc
    symptom: [wrong, unwritten]
    tester: malloc_then_put
    race: true

  - reason: calloc lets count * size wrap round, and returns a small block rather than null.
    routine: calloc
    symptom: wrong
    when: {bytes: ">=64G"}
    witness: malloc_too_much/host/pes=2,ask=product,call=calloc

  - reason: A put or get of no elements aborts the job if its pointers are null.
    routine: [put, put_nbi, get, get_nbi]
    symptom: crash
    when: {null_pointer: yes}
    witness: null_transfer/host/pes=2

  - reason: &polls test drives no progress, so polling stalls a peer's access to a static variable.
    routine: test
    symptom: hang
    when: {polling: yes, memory: static}
    arguable: true
    witness: test/host/pes=2,remote=static
  # In a random program the peer's variable need not be the one that is polled.
  - {reason: *polls, routine: test, symptom: hang, when: {polling: yes}, tester: fuzz,
     arguable: true, race: true}

  - reason: While a PE polls a static lock with test_lock, the holder's clear_lock never ends.
    routine: test_lock
    symptom: hang
    when: {polling: yes, memory: static}
    arguable: true
    witness: lock_handover/host/pes=2,call=test_lock,remote=static

  - reason: quiet and barrier_all can return before many atomics on a static variable are applied.
    routine: [atomic_add, atomic_and, atomic_inc, atomic_or, atomic_xor]
    symptom: [wrong, unwritten, stale]
    when: {memory: static, rounds: ">1"}
    race: true

  # It needs a caller that aims at itself, or two that aim at each other, and no fact says that.
  - reason: A fence on a created context never returns after an atomic on a static variable.
    routine: fence
    symptom: hang
    when: {ctx: [created, private, serialized], memory: [static, mixed]}
    race: true

  - reason: The generic g and atomic fetch do not compile on a pointer to const.
    routine: [shmem_g, shmem_atomic_fetch, shmem_fetch]
    symptom: unbuilt
    tester: prototype

  - {reason: There is no mpp/shmemx.h., routine: mpp/shmemx.h, symptom: unbuilt}
  - reason: The deprecated _SHMEM_VENDOR_STRING is not defined.
    routine: _SHMEM_VENDOR_STRING
    symptom: unbuilt

  # The rest show only under the settings of openmpi-sweep.
  - &basic
    reason: The basic atomics take their operand for an address.
    env: {OMPI_MCA_atomic: basic}
    routine: [atomic_*add, atomic_*and, atomic_fetch, atomic_*inc, atomic_*or]
    symptom: crash
    witness: atomic/host/pes=2
  - <<: *basic
    reason: The basic swap and set leave their target as it was.
    routine: [atomic_swap, atomic_set]
    symptom: [wrong, unwritten, hang]
    witness: atomic/host/pes=2,op=swap
  - reason: The basic compare_swap always writes if its condition is 0.
    env: {OMPI_MCA_atomic: basic}
    routine: atomic_compare_swap
    symptom: wrong
    when: {rounds: ">1"}
    race: true

  # It has no witness, since the heap's size depends on the other cases of the launch.
  - reason: The buddy allocator gives blocks beyond a heap whose size is no power of two.
    env: {OMPI_MCA_memheap: buddy}
    routine: free
    symptom: crash
    race: true

  - reason: The tournament fcollect writes past dest unless the team's size is a power of two.
    env: {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_collect_alg: 1}
    routine: set_fcollect
    symptom: [stray, wrong, misplaced]
    when: {members: [3, 5..7, ">8"]}
    witness: allgather/host/pes=3

  - reason: alltoall hangs while the program has a wildcard receive pending on MPI_COMM_WORLD.
    routine: [set_alltoall, set_alltoalls]
    symptom: hang
    when: {amid: mpi}
    witness: alltoall/host/pes=2,amid=mpi,count=33,source_offset=1

untested:
  - reason: It is OpenSHMEM 1.4, for the host alone.
    lacks: [stream, thread, wave, wg, team_*, tile_*, ctx_session_*, ctx_get_team, "*signal*",
            atomic_*_nbi, wait_until_*, test_a*, test_some*, alltoall, alltoalls, alltoallv,
            broadcast, collect, fcollect, "???_reduce*", or_reduce*, prod_reduce*, sum_??scan,
            ibget, ibput, init_*again, inner_finalize, query_initialized, malloc_with_hints,
            pcontrol, pe_quiet, flush, mc_ptr, qp_create, wtime]
