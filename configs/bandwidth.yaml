# yaml-language-server: $schema=matrix.schema.json
# Size sweeps on verified data, with enough launches to serve as a --baseline.
schema: 1
defaults: {backend: shm, bench: true, repeat: 5, pes: 2, size: [8, 64, 512, 4K, 32K, 256K, 2M]}
matrix:
  tester: [put, get, broadcast]
