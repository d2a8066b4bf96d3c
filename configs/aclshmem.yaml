# yaml-language-server: $schema=matrix.schema.json
# ACLSHMEM, through its host calls. It needs an Ascend NPU.
schema: 1
defaults: {backend: aclshmem}
matrix:
  suite: standard
