# yaml-language-server: $schema=matrix.schema.json
# NVSHMEM's algorithms and thresholds, each with the testers that it affects. With one GPU, add
# --option mps=on. Each block also runs with no setting, to compare with.
schema: 1
defaults:
  backend: nvshmem
  expect: nvshmem
  suite: quick
  pes: 4
  level: [stream, wg]
  timing: "off"
  dtype: int
  count: [64, 17, 2048]  # a forced algorithm needs an even count and little data
matrix:
  - tester: broadcast
    env: [{}, {NVSHMEM_BCAST_ALGO: 1}, {NVSHMEM_BCAST_ALGO: 2}, {NVSHMEM_BCAST_ALGO: 4}]
  - tester: allgather
    env:
      - {}
      - {NVSHMEM_FCOLLECT_ALGO: 2}
      - {NVSHMEM_FCOLLECT_ALGO: 1, NVSHMEM_FCOLLECT_LL_THRESHOLD: 65536}
      - {NVSHMEM_FCOLLECT_ALGO: 6, NVSHMEM_FCOLLECT_LL_THRESHOLD: 65536}
  - tester: reduce
    op: sum
    env: [{}, {NVSHMEM_REDUCE_SCRATCH_SIZE: 1024}]
  - tester: [barrier_all, team_barrier]
    env: [{}, {NVSHMEM_BARRIER_DISSEM_KVAL: 3, NVSHMEM_BARRIER_TG_DISSEM_KVAL: 3}]
