# yaml-language-server: $schema=matrix.schema.json
# NVSHMEM, at every level. It needs an NVIDIA GPU.
schema: 1
defaults: {backend: nvshmem}
matrix:
  suite: standard
