# yaml-language-server: $schema=matrix.schema.json
# Sandia's algorithms and thresholds, each with the testers that it affects.
# Teams of 5 PEs have every size up to 5. Each block also runs with no setting, to compare with.
schema: 1
defaults:
  backend: openshmem
  expect: sandia
  suite: quick
  pes: 5
  timing: "off"
  spelling: typed
  dtype: [long, int, double]
  count: [17, 1, 4097]
matrix:
  # With the usual radix of 4, a tree of 5 PEs has no inner node.
  - tester: [barrier_all, team_barrier, team_sync]
    payload: 8
    env:
      - {}
      - {SHMEM_BARRIER_ALGORITHM: linear}
      - {SHMEM_BARRIER_ALGORITHM: tree, SHMEM_COLL_RADIX: 2}
      - {SHMEM_BARRIER_ALGORITHM: dissem}
  - tester: broadcast
    include: &collectives {suite: standard, count: [17, 0, 1, 4097]}
    env:
      - {}
      - {SHMEM_BCAST_ALGORITHM: linear}
      - {SHMEM_BCAST_ALGORITHM: tree, SHMEM_COLL_RADIX: 2}
  - tester: reduce
    include: *collectives
    env:
      - {}
      - {SHMEM_REDUCE_ALGORITHM: linear}
      - {SHMEM_REDUCE_ALGORITHM: tree, SHMEM_COLL_RADIX: 2}
      - {SHMEM_REDUCE_ALGORITHM: recdbl}
      - {SHMEM_REDUCE_ALGORITHM: ring}
      - {SHMEM_COLL_CROSSOVER: 1, SHMEM_COLL_SIZE_CROSSOVER: 8}
  - tester: allgather
    include: *collectives
    env:
      - {}
      - {SHMEM_FCOLLECT_ALGORITHM: linear}
      - {SHMEM_FCOLLECT_ALGORITHM: recdbl}
  - tester: [put, put_signal, flood]
    pes: 2
    env:
      - {}
      - {SHMEM_BOUNCE_SIZE: 0}
      - {SHMEM_BOUNCE_SIZE: 65536, SHMEM_MAX_BOUNCE_BUFFERS: 2}
      - {SHMEM_OFI_DISABLE_SINGLE_EP: 1}
  - tester: [context, context_reuse]
    pes: 2
    env:
      - {}
      - {SHMEM_OFI_STX_MAX: 4, SHMEM_OFI_STX_ALLOCATOR: random}
      - {SHMEM_OFI_STX_DISABLE_PRIVATE: 1}
  - tester: [malloc, realloc, malloc_aligned]
    pes: 2
    env: [{}, {SHMEM_SYMMETRIC_HEAP_USE_MALLOC: 1}]
