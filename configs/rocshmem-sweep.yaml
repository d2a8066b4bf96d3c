# yaml-language-server: $schema=matrix.schema.json
# rocSHMEM's paths within one node, each with the testers that it affects. It has never run on a
# device. Each block also runs with no setting, to compare with.
schema: 1
defaults:
  backend: rocshmem
  suite: quick
  pes: 2
  timing: "off"
  dtype: [int, mem]
matrix:
  - tester: [put, get, put_signal, fence, quiet, broadcast, alltoall]
    env:
      - {}
      - {ROCSHMEM_BACKEND: ipc}
      - {ROCSHMEM_SDMA_ENABLED: 1}
      - {ROCSHMEM_SDMA_ENABLED: 1, ROCSHMEM_SDMA_THRESHOLD: 16}
  # These need a build with the GDA backend, and a NIC that it drives.
  - tester: [put, get, put_signal, fence, quiet]
    env:
      - &gda {ROCSHMEM_BACKEND: gda, ROCSHMEM_DISABLE_MIXED_IPC: 1}
      - {<<: *gda, ROCSHMEM_GDA_NUM_QPS_PER_PE_DEFAULT_CTX: 2}
      - {<<: *gda, ROCSHMEM_GDA_PCIE_RELAXED_ORDERING: 1}
  - tester: alltoallv
    env: [{}, *gda, {<<: *gda, ROCSHMEM_GDA_ALLTOALLV_WG_ALGO: COPY}]
