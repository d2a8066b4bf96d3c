# yaml-language-server: $schema=matrix.schema.json
# Accepting a cluster: copy it, and set the backend, the launcher, the PE count and your own floors.
schema: 1
defaults: {backend: shm, bench: true, level: host, pes: 4}
matrix:
  - {tester: [put, get], pairs: all, max_pair_slowdown: 1.5}
  - {tester: put, pairs: [halves, both_ways], timing: bandwidth, size: [8, 1M]}
  - {tester: put, timing: overlap, size: 1M}
  - {tester: [alltoall, reduce], size: [64, 1M]}
