# Known failures of NVSHMEM on one GPU, with MPS and without NCCL. reports/README.md says which
# bounds on the version were run, and which come from the headers.
schema: 1
library: NVSHMEM
versions: ">=3.4, <3.10"
expect:
  - &narrow
    reason: Add and inc of unsigned long work on 32 bits.
    routine: [nvshmem_ulong_atomic_*add, nvshmem_ulong_atomic_*inc]
    symptom: [wrong, unwritten]  # an operand may have nothing but zeros in those bits
    when: {level: thread}
    arguable: true
    witness: atomic/thread/pes=2
  - <<: *narrow
    reason: Swap and set of long work on 32 bits.
    routine: [nvshmem_long_atomic_swap, nvshmem_long_atomic_set]
    symptom: [wrong, hang]
    arguable: false
    witness: atomic/thread/pes=2,dtype=long,op=swap
  - <<: *narrow
    reason: Swap of double returns the old value's bits, converted as an integer.
    versions: ">=3.4, <3.8"
    routine: nvshmem_double_atomic_swap
    symptom: wrong
    arguable: false
    witness: atomic/thread/pes=2,dtype=double,op=swap

  - reason: Device p and g of these types call a function that the library lacks.
    routine: [p, g, qp_p, qp_g]
    symptom: unbuilt
    when: {level: thread, dtype: [schar, int8, half, bfloat16]}
    witness: ["p/thread/pes=2,dtype=schar", "g/thread/pes=2,dtype=schar"]

  - reason: The warp and block forms of broadcastmem are declared without the root.
    versions: ">=3.4, <3.9"
    routine: [nvshmemx_broadcastmem_warp, nvshmemx_broadcastmem_block]
    symptom: unbuilt

  - reason: The warp and block forms of put16_signal are misspelt in the header.
    versions: ">=3.4, <3.8"
    routine: [nvshmemx_put16_signal*_warp, nvshmemx_put16_signal*_block]
    symptom: unbuilt

  - reason: The warpgroup's barrier calls a function that the library lacks.
    versions: "3.4"
    routine: nvshmemx_barrier_warpgroup
    symptom: unbuilt
    arguable: true

  - reason: Without NCCL, a host or stream collective of no elements exits the process.
    stack: {nccl: "off"}
    routine: [broadcast, alltoall, "*_reducescatter"]
    symptom: crash
    when: {level: [host, stream], count: 0}
    witness: broadcast/host/pes=2,count=0

  - reason: On an odd number of PEs, every second team's work area is misaligned.
    versions: "3.5"
    routine: [broadcast, fcollect]
    symptom: crash
    when: {level: [thread, wave, wg], pes: [1, 3, 5, 7], team: [copy, first, renumbered]}
    witness: broadcast/wg/pes=1,count=16,dest_offset=1,threads=96,workgroups=4

  # The manual allows reductions in place, but warns that some algorithms, unnamed, lack them.
  # With NCCL, the host's and streams' calls that it does not take should fail too; that was not run.
  - &in_place
    reason: NVSHMEM's own large reduction in place sends its source again after reducing into it.
    stack: {nccl: "off"}
    routine: "*_reduce"
    symptom: [wrong, misplaced]
    when: {in_place: yes, members: ">=3", bytes: ">4K"}
    arguable: true
    witness: reduce/host/pes=3,count=16411,dest_offset=3,in_place=yes
  - <<: *in_place
    env: {NVSHMEM_REDUCE_SCRATCH_SIZE: "1024"}
    when: {in_place: yes, members: ">=3", bytes: ">8"}
    witness: reduce/stream/pes=4,count=64,dest_offset=3,in_place=yes,late=last_polling

  - reason: Small block reductions on all copies of the world share one work area.
    routine: nvshmemx_*_reduce_block
    symptom: [wrong, misplaced, hang]
    when: {workgroups: ">=2", team: [world, copy], members: ">=2", bytes: 8..2K}
    witness: crossed_teams/wg/pes=2

  - reason: A small block reduction counts whole warps, and gives zeros in a block of fewer threads.
    routine: nvshmemx_*_reduce_block
    symptom: wrong
    when: {threads: "<32", team: [world, copy], members: ">=2", bytes: 8..2K}
    witness: reduce/wg/pes=2,count=2,dtype=uint32,op=prod,threads=1

  - reason: After a start by unique id, global_exit returns, and ends no PE.
    option: {bootstrap: [uid, ""]}
    tester: global_exit
    symptom: [wrong, hang]
    arguable: true

  - reason: signal_wait_until has no fence, so its caller goes on reading old data from its cache.
    versions: ">=3.4, <3.8"
    routine: signal_wait_until
    symptom: [stale, unwritten]
    when: {level: thread}
    witness: reread/thread/pes=2

  - reason: A kernel's sync has no fence, so a get that follows it reads old data from the cache.
    routine: [g, get, get_nbi, iget]
    symptom: [stale, misplaced, wrong]
    when: {refetch: yes}
    arguable: true
    race: true

  - reason: The forced LL128 fcollect faults, or gives wrong data, on buffers not aligned to 8 bytes.
    env: {NVSHMEM_FCOLLECT_ALGO: "6"}
    routine: fcollect
    symptom: [crash, wrong, misplaced]
    when: {align: "<8"}
    arguable: true
    race: true

  - reason: A small fcollect takes 16-bit elements in pairs, and faults if a buffer starts mid-pair.
    routine: fcollect
    symptom: crash
    when: {dtype: [short, ushort, int16, uint16, half, bfloat16], align: 2, bytes: 8..2K}
    witness: allgather/wg/pes=2,count=4,dtype=short,source_offset=1

  - &no_first
    reason: A team from team_init has no first PE, which a barrier of 3, 5, 6 or 7 members counts from.
    versions: "3.8"  # none has been run
    tester: team_init
    members: [copy, tail, even]
    pes: ">=3"
    symptom: crash
    race: true
  - {<<: *no_first, versions: ">=3.4, <3.8", witness: team_init/host/pes=3, race: false}

  - reason: A quiet on one stream makes the library forget the non-blocking transfers of the others.
    routine: [put_nbi, get_nbi, put_signal_nbi]
    symptom: [unwritten, stale, misplaced, wrong]
    when: {level: stream, streams: ">=2", graph: no}
    race: true

  - reason: A captured p keeps the address of its value, which lies on the stack of a call long over.
    routine: p
    symptom: [unwritten, stale, misplaced, wrong]
    when: {level: stream, graph: yes}
    arguable: true
    witness: p/stream/pes=2,graph=once

  - &captured_set
    reason: A captured setting of a signal keeps the address of its value, which lies on the stack.
    versions: ">=3.5, <3.7"  # none has been run
    routine: [signal_op, put_signal, put_signal_nbi]
    symptom: [unwritten, stale, misplaced, wrong]
    when: {level: stream, graph: yes, sig_op: set}
    arguable: true
    race: true
  - <<: *captured_set
    versions: ">=3.7"
    witness: signal_op/stream/pes=2,graph=once
    race: false

  - &team_leak
    reason: A destroyed team's copy on the device is never freed.
    versions: "<3.9"  # none has been run
    routine: [team_split_*, team_init, team_destroy]
    symptom: wrong
    tester: leak
    arguable: true
    race: true
  - <<: *team_leak
    versions: ">=3.9"
    witness: leak/host/pes=2,call=team_split_strided,gauge=all
    race: false

untested:
  - reason: It has no contexts, locks or active sets, and the host has no waits or signals.
    lacks: [ctx_*, team_create_ctx, "*_lock", set_*, "host:wait_until*", "host:test*", "host:*signal*",
            "*:signal_fetch", signal_add, signal_set, atomic_*_nbi, collect, alltoallv, sum_??scan,
            ibget, ibput, init_*again, inner_finalize, query_initialized, malloc_with_hints, pcontrol,
            pe_quiet, "*_accessible", "*cache*", udcflush*, team_ptr, team_wait, threads, wtime,
            "host:tile_*", tile_put_add, tile_gather, tile_scatter]
  - reason: Native tile collectives need multicast.
    lacks: [tile_allgather, tile_broadcast, tile_*_reduce, nvshmemx_mc_ptr]
  - {versions: "<3.9", lacks: [group_fence, group_quiet]}
  - {versions: "<3.7", lacks: [flush, give_smem, release_smem, tile_*put, tile_*get]}
  - {versions: "3.4", lacks: qp_*}
