# yaml-language-server: $schema=matrix.schema.json
# The full suite, twice with different data. Split it with --shard I/N.
schema: 1
defaults: {backend: shm, suite: full}
matrix:
  seed: [1, 2]
