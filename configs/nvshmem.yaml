# yaml-language-server: $schema=matrix.schema.json
# NVSHMEM, at every level. It needs an NVIDIA GPU; with only one, add --option mps=on.
schema: 1
defaults: {backend: nvshmem, expect: nvshmem}
matrix:
  suite: standard
