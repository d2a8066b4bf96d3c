# yaml-language-server: $schema=matrix.schema.json
# rocSHMEM, at every level. It needs an AMD GPU, or --option device=cpu.
schema: 1
defaults: {backend: rocshmem}
matrix:
  suite: standard
