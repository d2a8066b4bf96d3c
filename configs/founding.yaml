# yaml-language-server: $schema=matrix.schema.json
# The five vendor scenarios, at their own shapes.
schema: 1
defaults: {backend: shm}
matrix:
  tester:
    - tile_broadcast@founding
    - allgather_wait@founding
    - tile_reduce@founding
    - on_stream@founding
    - init@founding
