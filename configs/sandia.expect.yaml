# Known failures of Sandia OpenSHMEM over libfabric 1.17's tcp;ofi_rxm, as seen on its main branch
# after 1.5.3 (commit 8649160), which keeps that number. The release has no scans, nor the late puts.
# It was configured with --enable-ofi-manual-progress and without --enable-profiling. The entries
# about those have no witness, since another build passes their cases.
schema: 1
library: Sandia OpenSHMEM
versions: "1.5"
expect:
  - reason: max_reduce and min_reduce compare fixed-width unsigned types as signed.
    routine: [min_reduce, max_reduce]
    symptom: [wrong, misplaced, unwritten]
    when: {dtype: [uint8, uint16, uint32, uint64]}
    witness: reduce/host/pes=2,count=33,dtype=uint32,op=max,source_offset=1

  - reason: free(NULL) waits in a barrier.
    routine: free
    symptom: hang
    when: {null_pointer: yes}
    witness: malloc_nothing/host/pes=2,call=free,in_turn=yes

  - reason: A scan takes a member's world number for its rank, and so leaves members out.
    routine: [sum_inscan, sum_exscan]
    symptom: [wrong, misplaced]
    when: {team: renumbered, members: ">1"}
    witness: scan/host/pes=3,team=tail

  - reason: A scan aborts if the provider has no atomic sum of its type.
    stack: {provider: "tcp*"}
    routine: [sum_inscan, sum_exscan]
    symptom: crash
    when: {dtype: [longdouble, complexd]}
    witness: scan/host/pes=2,dtype=complexd

  - reason: Teams share pSync slots, so collectives on different teams hang or return early.
    symptom: [hang, stale, unwritten, wrong]
    when: {teams: ">1"}
    race: true

  - &injected
    reason: >-
      libfabric counts an injected put as complete before it arrives, so quiet, ctx_destroy and
      clear_lock can return early.
    stack: {provider: "tcp*"}
    routine: quiet
    symptom: [stale, unwritten]
    when: {puts: yes, bytes: "<=16K", pes: ">=3"}
    race: true
  - <<: *injected
    routine: [quiet, ctx_destroy]
    when: {puts: yes, bytes: "<=16K", ctx: &created [created, private, serialized]}
  - {<<: *injected, routine: clear_lock, symptom: [stale, wrong], when: {pes: ">=3"}}

  - &late
    reason: Since commit 1ac81bb1, the default context does not wait for a large put to arrive.
    stack: {provider: "tcp*"}
    routine: [put, put_nbi]
    symptom: [stale, unwritten, wrong]
    when: {bytes: ">=64K", ctx: default}
    race: true
  - {<<: *late, routine: ["*collect", "*alltoall", "*_reduce", "*scan"], when: {bytes: ">=64K"}}

  - &full
    reason: With manual progress, a call on a created context never returns once its queue is full.
    routine: [p, put, put_nbi, get_nbi, atomic_add, atomic_inc, atomic_and, atomic_or, atomic_xor,
              atomic_set, atomic_*_nbi]
    symptom: hang
    when: {ctx: *created, rounds: ">=100"}
  - {<<: *full, routine: [iput, iget], when: {ctx: *created, count: ">=100"}}

  - &separate
    reason: With separate endpoints and manual progress, quiet never ends after a short put.
    env: {SHMEM_OFI_DISABLE_SINGLE_EP: "1"}
    routine: [quiet, barrier_all]
    symptom: hang
    when: {puts: yes}
  - {<<: *separate, routine: put_signal, when: {bytes: "<=2K"}}

  - reason: The generic puts, gets and g do not compile if their source is a pointer to const.
    tester: prototype
    routine: [shmem_put, shmem_put_nbi, shmem_get, shmem_get_nbi, shmem_iput, shmem_iget, shmem_g]
    symptom: unbuilt
    witness: prototype/host/pes=1,spelling=generic

  - reason: There is no pshmem.h, unless it was configured with --enable-profiling.
    routine: pshmem.h
    symptom: unbuilt
    rule: HDR-1

untested:
  - reason: It is OpenSHMEM 1.5 with a part of 1.6, for the host alone.
    lacks: [stream, thread, wave, wg, tile_*, "*_reducescatter", alltoallv, signal_op, team_barrier,
            team_init, team_get_uniqueid, ctx_session_*, "*_again", inner_finalize, query_initialized,
            pe_quiet, flush, mc_ptr, qp_create]
