# Known failures of Sandia OpenSHMEM, as seen on 1.5.3 over libfabric 1.17's tcp;ofi_rxm.
# A put that arrives late can also spoil the next case, whichever that is; no entry covers that.
schema: 1
library: Sandia OpenSHMEM
versions: "1.5"
expect:
  - reason: max_reduce and min_reduce compare fixed-width unsigned types as signed.
    tester: reduce
    op: [min, max]
    dtype: [uint8, uint16, uint32, uint64]
    status: fail
    witness: ["reduce/host/pes=2,count=33,dtype=uint32,op=max,source_offset=1"]

  - reason: free(NULL) waits in a barrier.
    tester: malloc_nothing
    call: free
    in_turn: "yes"

  - reason: A collective on a team can hang while another PE enters one on its parent.
    tester: split_then_gather
    pes: ">=3"
    status: timeout
    race: true

  - reason: Collectives on the shared team, between those on the world, can hang.
    tester: team_shared
    status: timeout
    race: true

  - reason: Threads' collectives on different teams can hang, or return before their data.
    tester: threaded_collectives
    race: true

  - reason: quiet and ctx_destroy can return before a put has arrived.
    tester: [quiet, ctx_completion]
    status: fail
    race: true

  - reason: clear_lock can release the lock before the holder's put has arrived.
    tester: [lock, lock_order]
    status: fail
    race: true

  - reason: A quiet or barrier can return before a large put has arrived.
    tester: [barrier_all, team_barrier, team_sync]
    payload: ">=1M"
    status: fail
    race: true

  - reason: A quiet or barrier can return before a large put has arrived.
    tester: malloc
    count: ">=1M"
    status: fail
    race: true

  - reason: A collective can return before its large result is written.
    tester: [alltoall, reduce]
    count: ">=64K"
    status: fail
    race: true
