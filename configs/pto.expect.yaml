# PTO's CPU simulator; see docs/backends/pto.md. Where two layouts happen to give the same
# strides the case passes, so only the witnesses must fail.
schema: 1
library: PTO
versions: "9.1"
expect:
  - reason: &strides the simulator's TBROADCAST writes each destination by the source's strides
    tester: tile_broadcast
    source_layout: dense
    dest_layout: [padded, column, strided]
    status: fail
    witness: ["tile_broadcast/wg/pes=2,dest_layout=padded"]
  - reason: *strides
    tester: tile_broadcast
    source_layout: padded
    dest_layout: [dense, column, strided]
    status: fail
    witness: ["tile_broadcast/wg/pes=2,source_layout=padded"]
  - reason: *strides
    tester: tile_broadcast
    source_layout: column
    dest_layout: [dense, padded, strided]
    status: fail
    witness: ["tile_broadcast/wg/pes=2,source_layout=column"]
  - reason: *strides
    tester: tile_broadcast
    source_layout: strided
    dest_layout: [dense, padded, column]
    status: fail
    witness: ["tile_broadcast/wg/pes=2,source_layout=strided"]
