# Known failures of rocSHMEM's IPC transport, as seen on a 3.5.0 that was emulated on the CPU.
# None has been seen on hardware. reports/rocshmem/README.md explains each.
schema: 1
library: rocSHMEM
versions: "3.5"
expect:
  - reason: A tile's start coordinate offsets only the remote side.
    option: {tile_start: [both, ""]}
    routine: [rocshmem*_tile_put*, rocshmem*_tile_get*, rocshmem*_tile_broadcast*,
              rocshmem*_tile_allgather*]
    start: "*[1-9]*"
    status: fail
    witness: tile_put/thread/pes=2,dtype=int32,staging=2x32,start=1x2,tile=17,workgroups=4

  # In these teams, some member's rank is not its number in the world.
  - &untranslated
    reason: On a team's context, atomics and the transfers of a wave or workgroup take a rank for a PE.
    tester: team_context
    level: [wave, wg]
    team: &renumbered [tail, even, odd, last]
    status: fail
    witness: team_context/wg/pes=3,call=get_nbi,team=even
  - {<<: *untranslated, level: thread, call: atomic_swap}
  - {<<: *untranslated, parent: tail, team: [world, copy, head]}
  - {<<: *untranslated, parent: tail, team: [world, copy, head], level: thread, call: atomic_swap}
  - {<<: *untranslated, tester: [team_barrier, team_sync], via: ctx}
  - <<: *untranslated
    tester: [broadcast, allgather, alltoall, reduce, reduce_scatter]
    routine: [rocshmem_ctx_getmem*, rocshmem_ctx_putmem*]
    via: ctx
  - <<: *untranslated
    tester: [tile_broadcast, tile_allgather, tile_reduce, tile_gather, tile_scatter]
    routine: [rocshmem_ctx_getmem*, rocshmem_ctx_putmem*]
    own_context: yes

  - reason: alltoallv aborts, since it is not implemented.
    routine: rocshmem_*_alltoallv_wg
    status: crash

  # A reduction is large if its count times its members is above 1024.
  - &stages
    reason: A large reduction clears flags that a faster PE has already set for the next stage.
    routine: &reductions [rocshmem_ctx_*_reduce_wg, rocshmem_ctx_*_reduce_on_stream]
    pes: ">=2"
    count: ">512"
    status: timeout
    race: true
  - {<<: *stages, pes: ">=3", count: ">256"}
  - {<<: *stages, pes: ">=5", count: ">128"}
  - reason: A large reduction clears flags that a faster PE has already set for the next stage.
    tester: reduce_sweep
    routine: *reductions
    pes: ">=2"
    status: timeout
    race: true

  - &early
    reason: &forwarded A large reduction passes a part on before all waves have stored it.
    routine: rocshmem_ctx_*_reduce_wg
    threads: ">64"
    pes: ">=3"
    count: ">256"
    status: fail
    race: true
  - {<<: *early, pes: ">=5", count: ">128"}
  - &early_on_stream
    reason: *forwarded
    routine: rocshmem_ctx_*_reduce_on_stream
    pes: ">=3"
    count: ">256"
    status: fail
    race: true
  - {<<: *early_on_stream, pes: ">=5", count: ">128"}
  - {reason: *forwarded, tester: reduce_sweep, routine: *reductions, pes: ">=3", status: fail, race: true}

  - reason: A small reduction places data by world number, and so overruns into another team's work area.
    routine: rocshmem_ctx_*_reduce_wg
    dtype: [double, long, longlong]
    team: [even, odd]
    pes: ">=5"
    count: ">146"
    workgroups: ">=2"
    status: fail
    race: true

  - &misplaced
    reason: &wrong_flags A small alltoall waits on the flags of its members' world numbers, not of their ranks.
    routine: &alltoalls [rocshmem*_alltoall_wg, rocshmem_alltoallmem_on_stream]
    team: *renumbered
    count: "<512"
    status: timeout
    witness: &small_alltoall alltoall/wg/pes=2,count=17,source_offset=3,team=tail,workgroups=4
  - reason: *wrong_flags
    tester: back_to_back
    routine: *alltoalls
    teams: [tail, halves, overlapping]
    count: "<128"
    status: timeout
    witness: *small_alltoall
  - reason: *wrong_flags
    tester: exchange_sweep
    routine: *alltoalls
    team: *renumbered
    status: timeout
    witness: *small_alltoall

  - reason: In any workgroup but the first, reduce_scatter does nothing and returns 0.
    routine: rocshmem_ctx_*_reduce_scatter_wg
    workgroups: ">=2"
    count: ">0"
    status: fail

  - reason: &wide The team sync of a thread or wave is the workgroup's, whose barrier lets other waves go on.
    tester: delegated_meeting
    call: team_sync
    status: fail
  - reason: *wide
    tester: team_sync
    level: [thread, wave]
    threads: ">64"
    status: [fail, crash]
    race: true

  - reason: &one_word All workgroups pass the result of signal_fetch_wg through one word.
    routine: rocshmem_signal_fetch_wg
    workgroups: ">=2"
    status: fail
    race: true
  - reason: *one_word
    tester: signal_order
    level: wg
    seen_by: signal_fetch
    workgroups: ">=2"
    status: fail
    race: true

  - &inverted
    reason: A device wait on many variables begins at the first that its status array leaves out.
    tester: wait_until_many
    level: thread
    form: [any, some]
    count: ">0"
    set: {status: zeros}
    status: fail
  - {<<: *inverted, form: all, race: true}

  - reason: A call of no bytes on a stream launches a kernel of no threads, which leaves an error in HIP.
    routine: [rocshmem_broadcastmem_on_stream, rocshmem_alltoallmem_on_stream]
    count: 0
    status: fail
    arguable: true

  - reason: Without MPI, global_exit aborts, and its status is lost.
    tester: global_exit
    option: {bootstrap: [uid, ""]}
    status: fail

  - reason: Without MPI, the host's barriers do not wait for its atomic add and inc.
    tester: fuzz
    level: host
    routine: [rocshmem*_atomic_add, rocshmem*_atomic_inc]
    option: {bootstrap: [uid, ""]}
    status: fail
    race: true
    arguable: true

  # The rest need MPI: without it, shmemtest does not make these host calls.
  # The compiler leaves these atomics without a body, so the way that they fail varies by build.
  - reason: The host's atomic set, swap, and, or and xor call themselves without end.
    option: {bootstrap: default}
    level: host
    tester: [atomic, atomic_contention]
    op: [set, swap, and, or, xor, fetch_and, fetch_or, fetch_xor]
    status: [fail, crash]
  # These only rely on atomic_set.
  - &relying
    reason: The host's atomic set, swap, and, or and xor call themselves without end.
    option: {bootstrap: default}
    level: host
    tester: [progress, wait_until, test]
    status: [crash, timeout]
    witness: wait_until/host/pes=2
  - {<<: *relying, tester: wait_until_many, count: ">0", set: {status: ["null", some, zeros]}}
  - {<<: *relying, tester: [halo_exchange, ring_allreduce], notify: flag}
  - {<<: *relying, tester: [fence, quiet, ctx_completion], call: atomic_set}
  - {<<: *relying, tester: atomic_contention, op: fetch}
  - {<<: *relying, tester: litmus, write: set}

  - reason: The host's broadcast on a team leaves the root's destination unwritten.
    option: {bootstrap: default}
    level: host
    routine: rocshmem_ctx_*_broadcast
    count: ">0"
    status: fail
    arguable: true
  - reason: The host's broadcast on a team leaves the root's destination unwritten.
    option: {bootstrap: default}
    level: host
    tester: exchange_sweep
    routine: rocshmem_ctx_*_broadcast
    status: fail
    arguable: true

  # Whether the data is there all the same depends on the MPI.
  - reason: The host's ctx_destroy does not complete the context's operations.
    option: {bootstrap: default}
    level: host
    tester: context
    call: get_nbi
    status: fail
    race: true
