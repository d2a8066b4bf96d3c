# yaml-language-server: $schema=matrix.schema.json
# Open MPI 4, from the PATH or from --option root=DIR.
schema: 1
defaults: {backend: openshmem, name: openmpi4, expect: openmpi4}
matrix:
  suite: standard
