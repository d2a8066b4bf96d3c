# Known failures of rocSHMEM's IPC transport without MPI, as seen on a 3.5.0 that was emulated on
# the CPU. None has been seen on hardware. reports/rocshmem/README.md explains each.
schema: 1
library: rocSHMEM
versions: "3.5"
expect:
  - reason: A tile's start coordinate offsets only the remote side.
    routine: [rocshmem*_tile_put*, rocshmem*_tile_get*, rocshmem*_tile_broadcast*,
              rocshmem*_tile_allgather*]
    start: [1x2, "0x3", 1x2x1x0]
    status: fail
    witness: tile_put/thread/pes=2,dtype=int32,staging=2x32,start=1x2,tile=17,workgroups=4

  - &untranslated
    reason: On a team's context, atomics and the calls of a wave or workgroup take a rank for a PE.
    tester: team_context
    level: [wave, wg]
    status: fail
    witness: team_context/wg/pes=3,call=get_nbi,team=even
  - {<<: *untranslated, level: thread, call: atomic_swap}
  - {<<: *untranslated, tester: [tile_reduce, tile_gather, tile_scatter], own_context: yes}

  - reason: alltoallv aborts, since it is not implemented.
    routine: rocshmem_*_alltoallv_wg
    status: crash

  - reason: A large reduction clears flags that a faster PE has already set for the next stage.
    routine: [rocshmem_ctx_*_reduce_wg, rocshmem_ctx_*_reduce_on_stream]
    count: ">256"
    status: timeout
    race: true

  - reason: A small alltoall waits on the flags of its members' world numbers, not of their ranks.
    routine: [rocshmem*_alltoall_wg, rocshmem_alltoallmem_on_stream]
    team: [tail, even, odd, last]
    status: timeout
    witness: alltoall/wg/pes=2,count=17,source_offset=3,team=tail,workgroups=4

  - reason: Without MPI, global_exit aborts and its status is lost.
    tester: global_exit
    option: {bootstrap: [uid, ""]}
    status: fail

  - reason: All workgroups pass the result of signal_fetch_wg through one word.
    routine: rocshmem_signal_fetch_wg
    workgroups: ">=2"
    status: fail
    race: true
