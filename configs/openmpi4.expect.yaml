# Known failures of Open MPI 4, as seen on 4.1.4 over shared memory, with UCX 1.13.1 to 1.22.
schema: 1
library: Open MPI
versions: "4"
expect:
  - reason: Of OpenSHMEM 1.4's atomics for fixed-width types, only the bitwise ones exist.
    routine: [atomic_*add, atomic_*swap, atomic_fetch, atomic_*inc, atomic_set]
    symptom: unbuilt
    when: {dtype: [int32, int64, uint32, uint64, size, ptrdiff], spelling: [typed, cxx]}
    witness: atomic/host/pes=2,dtype=uint64

  # The version cannot tell builds apart: conda-forge's of the same release is right.
  # The fault is in UCX's shared memory and loopback transports, and not in TCP.
  - &bitwise
    reason: Debian's build of UCX leaves a wrong value after fetch_and, fetch_or and fetch_xor.
    stack: {ucx: "1.13.1"}
    env:
      OMPI_MCA_atomic: ["", ucx]
      UCX_TLS: ["", all, "*sm*", "*shm*", "*mm*", "*posix*", "*sysv*"]
    routine: [atomic_fetch_and, atomic_fetch_or, atomic_fetch_xor]
    symptom: [wrong, unwritten, misplaced]
    when: {memory: heap}
    witness: atomic/host/pes=2,op=fetch_xor
  - <<: *bitwise
    env: {OMPI_MCA_atomic: ["", ucx], UCX_TLS: ["", all, "*self*"]}
    when: {peer: self, ctx: default}
    witness: atomic/host/pes=1,op=fetch_xor

  - reason: compare_swap on a 32-bit integer overwrites the stack, and the PE aborts.
    routine: atomic_compare_swap
    symptom: crash
    when: {dtype: [int, uint, int32, uint32]}
    witness: atomic/host/pes=2,dtype=int,op=compare_swap

  - &signed
    reason: test and wait_until compare unsigned variables as signed.
    routine: test
    symptom: wrong
    when: {dtype: [ushort, uint, ulong, ulonglong, uint32, uint64, size], cmp: [gt, ge, lt, le]}
    witness: test/host/pes=2,dtype=uint64
  - {<<: *signed, routine: wait_until, symptom: hang, witness: "wait_until/host/pes=2,dtype=uint64"}

  - &escape
    reason: UCX lets transfers to and from a static variable escape fence and quiet.
    stack: {ucx: "<1.16"}
    routine: fence
    symptom: [stale, unwritten, misplaced, wrong]
    when: {memory: [static, mixed]}
    race: true
  - {<<: *escape, routine: get_nbi, symptom: [stale, unwritten], when: {memory: static}}
  - {<<: *escape, routine: put_nbi, symptom: [misplaced, wrong], when: {memory: static}}

  - reason: SHMEM_SYMMETRIC_SIZE is ignored, and the heap stays at 256 MiB.
    tester: heap_size
    symptom: wrong
    arguable: true
    witness: heap_size/host/pes=2

  - reason: As it is installed, it crashes in finalize. Other cases run with OMPI_MCA_memory set.
    tester: init
    workarounds: no
    symptom: crash

  - reason: &serialized Threads that each use a serialized context of their own can crash.
    symptom: crash
    when: {ctx: serialized, callers: ">1"}
    race: true
  - {reason: *serialized, during: stop, threads: "yes", symptom: crash, race: true}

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

  - reason: A destroyed context is kept and never used again, unless it is private.
    routine: [ctx_create, ctx_destroy]
    symptom: wrong
    tester: leak
    arguable: true
    witness: leak/host/pes=2,call=ctx_create,gauge=all

  - reason: A put or get of no elements aborts the job if its pointers are null.
    routine: [put, put_nbi, get, get_nbi]
    symptom: crash
    when: {null_pointer: yes}
    witness: null_transfer/host/pes=2

  - reason: &polls test drives no progress, so polling stalls a peer's static access or new context.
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

  - reason: UCX lets the basic collectives' flag overtake their puts to a static variable.
    stack: {ucx: "<1.16"}
    env: {OMPI_MCA_scoll: basic}
    routine: [set_broadcast, set_*collect, set_alltoall*, set_*_reduce]
    symptom: [stale, unwritten, misplaced, wrong]
    when: {memory: [static, mixed]}
    race: true

  - reason: A basic barrier polls without progress, so a peer's access to a static variable hangs.
    env: {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_barrier_alg: [0, 1, 2, 3]}
    tester: [barrier_all, sync_all, team_barrier, team_sync]
    memory: static
    symptom: hang
    race: true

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
