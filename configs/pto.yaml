# yaml-language-server: $schema=matrix.schema.json
# PTO's tile instructions on its CPU simulator: add --option root=DIR.
schema: 1
defaults: {backend: pto, expect: pto}
matrix:
  suite: standard
