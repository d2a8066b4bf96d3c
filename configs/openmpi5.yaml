# yaml-language-server: $schema=matrix.schema.json
# Open MPI 5, from the PATH or from --option root=DIR.
schema: 1
defaults: {backend: openshmem, name: openmpi5, expect: openmpi5}
matrix:
  suite: standard
