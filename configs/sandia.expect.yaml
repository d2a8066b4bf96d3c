# Known failures of Sandia OpenSHMEM over libfabric 1.17's tcp;ofi_rxm, as seen on its main branch
# after 1.5.3 (commit 8649160), which keeps that number. The release has no scans, nor the late puts.
# It was configured with --enable-ofi-manual-progress and without --enable-profiling; on another
# build, the entries about those pass, and should be left out.
# A put that arrives late can also spoil the next case, whichever that is; no entry covers that.
schema: 1
library: Sandia OpenSHMEM
versions: "1.5"
expect:
  - reason: max_reduce and min_reduce compare fixed-width unsigned types as signed.
    tester: [reduce, reduce_sweep]
    op: [min, max]
    dtype: [uint8, uint16, uint32, uint64]
    status: fail
    witness: ["reduce/host/pes=2,count=33,dtype=uint32,op=max,source_offset=1"]

  - reason: free(NULL) waits in a barrier.
    tester: malloc_nothing
    call: free
    in_turn: "yes"
    status: timeout

  - &scan
    reason: A scan takes a member's world number for its rank, and so leaves members out.
    tester: [scan, scan_sweep]
    team: tail
    pes: ">=3"
    status: fail
    witness: ["scan/host/pes=3,team=tail"]
  - {<<: *scan, team: [even, odd], witness: ["scan/host/pes=4,team=odd"]}

  - reason: A scan aborts if the provider has no atomic sum of its type.
    stack: {provider: "tcp*"}
    tester: [scan, scan_sweep]
    dtype: [longdouble, complexd]
    status: crash
    witness: ["scan/host/pes=2,dtype=complexd"]

  - &psync
    reason: Teams share pSync slots, so collectives on different teams hang or return early.
    tester: team_shared
    status: timeout
    race: true
  - {<<: *psync, tester: split_then_gather, pes: ">=3"}
  - {<<: *psync, tester: threaded_collectives, status: [fail, timeout]}
  - {<<: *psync, tester: back_to_back, teams: overlapping, status: [fail, timeout]}

  - reason: >-
      libfabric counts an injected put as complete before it arrives, so quiet, ctx_destroy and
      clear_lock can return early.
    stack: {provider: "tcp*"}
    tester: [quiet, ctx_completion, lock, lock_order]
    status: fail
    race: true

  - &endpoint
    reason: &late Since commit 1ac81bb1, the default context does not wait for a large put to arrive.
    stack: {provider: "tcp*"}
    tester: malloc
    count: ">=1M"
    status: fail
    race: true
  - {<<: *endpoint, tester: [allgather, alltoall, collect, reduce], count: ">=64K"}
  - {<<: *endpoint, tester: put, ctx: default}
  - reason: *late
    stack: {provider: "tcp*"}
    tester: [barrier_all, sync_all, team_barrier, team_sync]
    payload: ">=1M"
    status: fail
    race: true

  - reason: &full With manual progress, a call on a created context never returns once its queue is full.
    tester: flood
    ctx: created
    call: [p, put, put_nbi, get_nbi]
    rounds: ">=100"
    status: timeout
    witness: flood/host/pes=3,call=get_nbi,ctx=created,rounds=1000
  - {reason: *full, tester: put_sweep, ctx: created, call: iput, status: timeout}

  - reason: With separate endpoints and manual progress, quiet never ends after a short put.
    env: {SHMEM_OFI_DISABLE_SINGLE_EP: "1"}
    tester: [put, put_signal]
    count: "<=17"
    status: timeout
    race: true

  - reason: The generic puts, gets and g do not compile if their source is a pointer to const.
    tester: prototype
    call: [put, get, put_nbi, get_nbi, iput, iget, g]
    spelling: generic
    status: fail

  - reason: There is no pshmem.h, unless it was configured with --enable-profiling.
    tester: header
    file: pshmem
    status: fail
