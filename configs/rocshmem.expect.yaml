# Known failures of rocSHMEM's IPC transport, as seen on a 3.5.0 that was emulated on the CPU.
# None has been seen on hardware. reports/rocshmem/README.md explains each.
schema: 1
library: rocSHMEM
versions: "3.5"
expect:
  - reason: A tile's start coordinate offsets only the remote side.
    option: {tile_start: [both, ""]}
    routine: [tile_put, tile_get, tile_broadcast, tile_allgather]
    symptom: &any_data [unwritten, stale, misplaced, wrong, stray]
    when: {tile_start: yes}
    witness: tile_put/thread/pes=2,dtype=int32,staging=2x32,start=1x2,tile=17,workgroups=4

  - reason: A wave's tile calls deal rows out to a whole wave's threads, however few it has.
    routine: [tile_put, tile_get, tile_broadcast, tile_allgather]
    symptom: [unwritten, stale]
    when: {level: wave, part_wave: yes, strides: [equal, unequal]}
    arguable: true
    witness: tile_get/wave/pes=2,source_layout=padded,threads=24,tile=67x16

  - reason: On a team's context, atomics and the transfers of a wave or workgroup take a rank for a PE.
    routine: [rocshmem_ctx_*put*_w*, rocshmem_ctx_*get*_w*, rocshmem_ctx_*_atomic_*]
    symptom: *any_data
    when: {team: renumbered}
    witness: team_context/wg/pes=3,call=get_nbi,team=even

  - reason: alltoallv aborts, since it is not implemented.
    routine: rocshmem_*_alltoallv_wg
    symptom: crash

  # A reduction is large if its count times its members is above 1024.
  - &stages
    reason: A large reduction clears flags that a faster PE has already set for the next stage.
    routine: [rocshmem_ctx_*_reduce_wg, rocshmem_ctx_*_reduce_on_stream]
    symptom: hang
    when: {members: ">=2", count: ">512"}
    race: true
  - {<<: *stages, when: {members: ">=3", count: ">256"}}
  - {<<: *stages, when: {members: ">=5", count: ">128"}}

  - &early
    reason: A large reduction passes a part on before all waves have stored it.
    routine: rocshmem_ctx_*_reduce_wg
    symptom: &wrong_data [unwritten, stale, misplaced, wrong]
    when: {members: ">=3", count: ">256", threads: ">64"}
    race: true
  - {<<: *early, when: {members: ">=5", count: ">128", threads: ">64"}}
  - {<<: *early, routine: rocshmem_ctx_*_reduce_on_stream, when: {members: ">=3", count: ">256"}}
  - {<<: *early, routine: rocshmem_ctx_*_reduce_on_stream, when: {members: ">=5", count: ">128"}}

  - reason: A small reduction places data by world number, and so overruns into another team's work area.
    routine: rocshmem_ctx_*_reduce_wg
    symptom: [wrong, misplaced]
    when: {team: renumbered, pes: ">=5", count: "<=1024", bytes: ">1168", workgroups: ">=2"}
    race: true

  - reason: A small alltoall waits on the flags of its members' world numbers, not of their ranks.
    routine: [rocshmem*_alltoall_wg, rocshmem_alltoallmem_on_stream]
    symptom: hang
    when: {team: renumbered, bytes: "<512"}
    witness: alltoall/wg/pes=2,count=17,source_offset=3,team=tail,workgroups=4

  # No fact of a call says what came before it, and only fuzz has met this order.
  - reason: A small alltoall shares its flags with the sync that ends a large one.
    tester: fuzz
    routine: [rocshmem*_alltoall_wg, rocshmem_alltoallmem_on_stream]
    symptom: hang
    when: {members: ">=2", bytes: "<512"}
    race: true

  - reason: In any workgroup but the first, reduce_scatter does nothing and returns 0.
    routine: rocshmem_ctx_*_reduce_scatter_wg
    symptom: unwritten
    when: {workgroups: ">=2", count: ">0"}
    witness: reduce_scatter/wg/pes=1,workgroups=2

  - reason: The team sync of a thread or wave is the workgroup's, whose barrier lets other waves go on.
    routine: [rocshmem_ctx_sync, rocshmem_ctx_sync_wave]
    symptom: [crash, unwritten, stale, misplaced, wrong]
    when: {threads: ">64"}
    witness: delegated_meeting/thread/pes=2

  - reason: All workgroups pass the result of signal_fetch_wg through one word.
    routine: rocshmem_signal_fetch_wg
    symptom: *wrong_data
    when: {workgroups: ">=2"}
    race: true

  - &inverted
    reason: A device wait on many variables begins at the first that its status array leaves out.
    routine: [rocshmem_*_wait_until_any*, rocshmem_*_wait_until_some*]
    level: thread
    count: ">0"
    set: {status: zeros}
    symptom: [unwritten, stale, wrong]
  - {<<: *inverted, routine: rocshmem_*_wait_until_all*, race: true}

  - reason: A call of no bytes on a stream launches a kernel of no threads, which leaves an error in HIP.
    routine: [rocshmem_broadcastmem_on_stream, rocshmem_alltoallmem_on_stream]
    symptom: wrong
    when: {count: 0}
    witness: broadcast/stream/pes=3,count=0,dest_offset=1,dtype=mem,late=first,root=1,source_offset=3
    arguable: true

  - reason: Without MPI, global_exit aborts, and its status is lost.
    option: {bootstrap: [uid, ""]}
    routine: global_exit
    symptom: wrong
    witness: global_exit/host/pes=2

  - reason: Without MPI, the host's barriers do not wait for its atomic add and inc.
    option: {bootstrap: [uid, ""]}
    routine: [atomic_add, atomic_inc]
    symptom: [unwritten, stale, wrong]
    when: {level: host}
    race: true
    arguable: true

  # The rest need MPI: without it, shmemtest does not make these host calls.
  # The compiler leaves these atomics without a body, so the way that they fail varies by build.
  - reason: The host's atomic set, swap, and, or and xor call themselves without end.
    option: {bootstrap: default}
    routine: [atomic_set, atomic_swap, atomic_*and, atomic_*or]
    symptom: [crash, hang, unwritten, wrong]
    when: {level: host}
    witness: atomic/host/pes=2,op=set

  - reason: The host's broadcast on a team leaves the root's destination unwritten.
    option: {bootstrap: default}
    routine: rocshmem_ctx_*_broadcast
    symptom: unwritten
    when: {level: host, count: ">0"}
    witness: broadcast/host/pes=2
    arguable: true

  # Whether the data is there all the same depends on the MPI.
  - reason: The host's ctx_destroy does not complete the context's operations.
    option: {bootstrap: default}
    routine: ctx_destroy
    symptom: stale
    when: {level: host, bytes: ">0"}
    race: true

untested:
  - reason: It has no such routines, or none at that level.
    lacks: [threads, iput, iget, "ib???", "*_lock", set_*, clear_*, udcflush*, qp_*, group_*, "*_smem",
            "*warpgroup*", ctx_session_*, ctx_get_team, "*_again", inner_finalize, query_initialized,
            atomic_*_nbi, signal_op, signal_add, signal_set, test_a*, test_some*, collect, alltoalls,
            and_*, or_*, xor_*, sum_??scan, tile_*_reduce, tile_gather, tile_scatter, tile_put_add,
            team_get_*, team_init, team_ptr, team_wait, "*_accessible", realloc, malloc_with_hints,
            pe_quiet, pcontrol, wtime, flush, mc_ptr,
            "host:tile_*", "host:*signal*", "host:all*", "host:fcollect",
            "host:team_create_ctx", "stream:[pg]", "stream:*_nbi", "stream:signal_fetch",
            "stream:wait_until*", "stream:fcollect", "stream:*_reducescatter", "thread:signal_wait_until",
            "thread:broadcast", "thread:alltoall", "thread:fcollect", "thread:*_reduce*",
            "wave:alltoall", "wave:fcollect", "wave:*_reduce*"]
  - reason: These host calls need MPI.
    option: {bootstrap: [uid, ""]}
    lacks: ["host:[pg]", "host:*_nbi", "host:atomic_s*", "host:atomic_*and", "host:atomic_*or",
            "host:broadcast", "host:*_reduce*"]
