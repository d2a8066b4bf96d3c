# yaml-language-server: $schema=matrix.schema.json
# What rocSHMEM's own driver runs as `all`, with a block for each of its suites. To run one, copy
# this file and keep that block. It has never run on an AMD GPU.
schema: 1
defaults: {backend: rocshmem, suite: quick, pes: 2, timing: "off"}
matrix:
  # put and get, which together are rma
  - tester: [put, p, get, g, team_context]
    level: [thread, wave, wg]
  # Their wide launches, in which every thread or wave calls.
  - tester: [put, get]
    dtype: mem
    ctx: default
    count: 8
    level: thread
    workgroups: 16
    threads: 128
    callers: 128
    include:
      - {tester: [put, get], level: wave, workgroups: 16, threads: 128, callers: 2, count: 8}
      - {tester: [put, get], level: wg, workgroups: 2, threads: 64, count: 1M}
  # amo
  - tester: [atomic, atomic_contention]
    level: thread
  # sigops
  - tester: [put_signal, signal_fetch, signal_op, signal_wait_until]
    level: [thread, wave, wg]
  # coll
  - tester: [barrier_all, sync_all, team_barrier, team_sync]
    level: [thread, wave, wg]
  - tester: [broadcast, allgather, alltoall, reduce, reduce_scatter]
    level: [wave, wg]
  # stream
  - tester: [put, get, put_signal, signal_wait_until, quiet, barrier_all, sync_all,
             alltoall, broadcast, reduce]
    level: stream
  # tiles
  - tester: [tile_put, tile_get, tile_broadcast, tile_allgather, tile_reduce]
    level: [thread, wave, wg]
  # other
  - tester: [init, query, context/host, team_split_2d, shared_context, ptr/thread,
             ping_pong/thread, ping_all/thread, flood/thread, fence/wave]
