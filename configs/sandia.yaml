# yaml-language-server: $schema=matrix.schema.json
# Sandia OpenSHMEM, from the PATH or from --option root=DIR.
schema: 1
defaults: {backend: openshmem, name: sandia, expect: sandia}
matrix:
  suite: standard
