# yaml-language-server: $schema=matrix.schema.json
# Every tester, briefly: the gate for each change.
# On a library: shmemtest matrix smoke --backend openshmem --expect openmpi4
schema: 1
defaults: {backend: shm, suite: quick}
matrix:
  pes: [2, 3]
