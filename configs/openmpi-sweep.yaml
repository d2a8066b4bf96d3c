# yaml-language-server: $schema=matrix.schema.json
# Open MPI's algorithms, each with the testers that it affects. Add --expect openmpi4 or openmpi5.
# Teams of 5 PEs have every size up to 5. Each block also runs with no setting, to compare with.
schema: 1
defaults:
  backend: openshmem
  suite: quick
  pes: [4, 5]
  timing: "off"
  spelling: typed
  dtype: [long, int, double]
  count: [17, 1, 4097]
matrix:
  - tester: [barrier_all, sync_all, team_barrier, team_sync]
    env:
      - {}
      - {OMPI_MCA_scoll: basic}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_barrier_alg: 0}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_barrier_alg: 1}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_barrier_alg: 2}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_barrier_alg: 3}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_barrier_alg: 4}
  - tester: [collect, alltoall, alltoalls, psync, back_to_back]
    env: [{}, {OMPI_MCA_scoll: basic}]
  - tester: broadcast
    include: &collectives {suite: standard, count: [17, 0, 1, 4097]}
    env:
      - {}
      - {OMPI_MCA_scoll: basic}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_broadcast_alg: 0}
  - tester: allgather
    include: *collectives
    env:
      - {}
      - {OMPI_MCA_scoll: basic}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_collect_alg: 0}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_collect_alg: 1}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_collect_alg: 3}
  - tester: reduce
    include: *collectives
    env:
      - {}
      - {OMPI_MCA_scoll: basic}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_reduce_alg: 0}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_reduce_alg: 1}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_reduce_alg: 3}
      - {OMPI_MCA_scoll: basic, OMPI_MCA_scoll_basic_reduce_alg: 4}
  - tester: [atomic, atomic_contention]
    pes: 3
    dtype: ulong
    env: [{}, {OMPI_MCA_atomic: basic}]
  - tester: [malloc, realloc, free, heap_reuse, malloc_aligned]
    pes: 3
    env: [{}, {OMPI_MCA_memheap: buddy}, {OMPI_MCA_memheap: ptmalloc}]
  - tester: [put, get, ptr]
    pes: 3
    env: [{}, {OMPI_MCA_sshmem: mmap}, {OMPI_MCA_sshmem: sysv}]
  - tester: [put, get, fence, quiet]
    pes: 3
    env:
      - {}
      - {OMPI_MCA_spml_ucx_async_progress: 1}
      - {OMPI_MCA_spml_ucx_synchronized_quiet: 1}
      - {OMPI_MCA_spml_ucx_strong_sync: 1}
      - {OMPI_MCA_spml_ucx_strong_sync: 3}
      - {OMPI_MCA_spml_ucx_nb_progress_thresh_global: 1}
