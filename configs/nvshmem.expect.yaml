# Known failures of NVSHMEM on one GPU, with MPS and without NCCL, as seen on 3.5.21 or 3.4.5.
# Bounds that reports/README.md does not confirm come from the headers.
schema: 1
library: NVSHMEM
versions: ">=3.4, <3.10"
expect:
  - reason: Add and inc of unsigned long work on 32 bits.
    routine: [nvshmem_ulong_atomic_*add, nvshmem_ulong_atomic_*inc]
    tester: atomic
    level: thread
    timing: "off"
    status: fail

  - reason: Swap and set of long work on 32 bits.
    routine: [nvshmem_long_atomic_swap, nvshmem_long_atomic_set]
    tester: [atomic, atomic_contention]
    level: thread
    status: fail

  - reason: Swap of double returns the old value's bits, converted as an integer.
    routine: nvshmem_double_atomic_swap
    tester: [atomic, atomic_contention]
    level: thread
    status: fail
    versions: ">=3.4, <3.8"

  - reason: Add and inc of these types are declared, but never defined.
    tester: [atomic, atomic_contention]
    level: thread
    op: [add, fetch_add, inc, fetch_inc]
    dtype: [longlong, int64, ptrdiff]
    status: fail

  - reason: &lacking Device p and g of these types call a function that the library lacks.
    tester: [p, g]
    level: thread
    dtype: &narrow [schar, int8, half, bfloat16]
    status: fail
    witness: ["p/thread/pes=2,dtype=schar", "g/thread/pes=2,dtype=schar"]
  - {reason: *lacking, tester: [fence, quiet], level: thread, call: p, dtype: *narrow, status: fail}

  - reason: The warp and block forms of broadcastmem are declared without the root.
    routine: [nvshmemx_broadcastmem_warp, nvshmemx_broadcastmem_block]
    status: fail
    versions: ">=3.4, <3.9"

  - reason: &misspelt The warp and block forms of put16_signal are misspelt in the header.
    routine: [nvshmemx_put16_signal*_warp, nvshmemx_put16_signal*_block]
    status: fail
    versions: ">=3.4, <3.8"
  - reason: *misspelt
    tester: [fence, quiet]
    level: [wave, wg]
    call: [put_signal, put_signal_nbi]
    dtype: bits16
    status: fail
    versions: ">=3.4, <3.8"

  - reason: Without NCCL, a host or stream collective of no elements exits the process.
    stack: {nccl: "off"}
    tester: [broadcast, alltoall, reduce_scatter]
    level: [host, stream]
    count: 0
    status: crash

  - reason: On an odd number of PEs, every second team's work area is misaligned.
    tester: [broadcast, allgather]
    level: [thread, wave, wg]
    pes: [1, 3, 5, 7]
    status: crash
    versions: "3.5"
    witness: broadcast/wg/pes=1,count=16,dest_offset=1,threads=96,workgroups=4

  # The manual allows reductions in place, but warns that some algorithms, unnamed, lack them.
  # With NCCL, calls that it does not take should fail too, but that has not been run.
  - &in_place
    reason: NVSHMEM's own large reduction in place sends its source again after reducing into it.
    stack: {nccl: "off"}
    tester: reduce
    in_place: yes
    pes: ">=3"
    count: ">=2047"
    status: fail
    arguable: true
    witness: reduce/host/pes=3,count=16411,dest_offset=3,in_place=yes
  - <<: *in_place
    env: {NVSHMEM_REDUCE_SCRATCH_SIZE: "1024"}
    count: ">=17"
    witness: reduce/stream/pes=4,count=64,dest_offset=3,in_place=yes,late=last_polling

  - reason: Small block reductions on all copies of the world share one work area.
    tester: [crossed_teams, reduce]
    routine: nvshmemx_*_reduce_block
    workgroups: ">=2"
    count: [2, 16, 64]
    status: [fail, timeout]
    witness: crossed_teams/wg/pes=2

  - reason: After a start by unique id, global_exit returns, and ends no PE.
    tester: global_exit
    option: {bootstrap: [uid, ""]}
    status: [fail, timeout]
    arguable: true

  - reason: Every typed alltoalls, such as nvshmem_int_alltoalls, is declared, but never defined.
    routine: nvshmem_*_alltoalls
    status: fail
    versions: "3.4"

  - reason: The warpgroup's barrier calls a function that the library lacks.
    routine: nvshmemx_barrier_warpgroup
    status: fail
    versions: "3.4"

  - reason: On a queue pair too, p and g of these types call a function that the library lacks.
    tester: queue_pair
    call: [p, g]
    dtype: *narrow
    status: fail
    versions: ">=3.5, <3.10"

  - reason: signal_wait_until has no fence, so its caller goes on reading old data from its cache.
    tester: reread
    call: signal_wait_until
    status: fail
    versions: ">=3.4, <3.9"

  - reason: nvshmem_realloc is declared, but never defined.
    routine: nvshmem_realloc
    status: fail
    versions: "3.4"

  - reason: The forced LL128 fcollect faults, or gives wrong data, on buffers not aligned to 8 bytes.
    env: {NVSHMEM_FCOLLECT_ALGO: "6"}
    tester: allgather
    status: [fail, crash]
    race: true

  - &in_pairs
    reason: A small fcollect takes 16-bit elements in pairs, and faults if a buffer starts mid-pair.
    tester: allgather
    level: [host, stream, wave, wg]
    dtype: [short, ushort, int16, uint16, half, bfloat16]
    status: crash
    witness: ["allgather/wg/pes=2,count=4,dtype=short,source_offset=1",
              "exchange_sweep/wg/pes=2,call=allgather,dtype=short"]
  - {<<: *in_pairs, tester: exchange_sweep, call: allgather}

  - reason: A team from team_init has no first PE, which a barrier of 3, 5, 6 or 7 members counts from.
    tester: team_init
    members: [copy, tail, even]
    pes: ">=3"
    status: crash
    witness: team_init/host/pes=3
