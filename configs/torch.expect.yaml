# Known failures of PyTorch's symmetric memory, as seen on one GPU with MPS.
schema: 1
library: PyTorch
versions: "2.11"
expect:
  - reason: set_backend refuses CUDA, which is the default. Other cases set TORCH_SYMMMEM instead.
    option: {memory: [cuda, ""]}
    tester: init
    workarounds: no
    symptom: crash

  - reason: one_shot_all_reduce_out faults if its output is less aligned than its input.
    option: {reduce: [one_shot, ""]}
    routine: sum_reduce
    symptom: crash
    when: {in_place: no, align: "<16"}

  - reason: With NVSHMEM's memory, barrier, put_signal and wait_signal do nothing.
    option: {memory: nvshmem}
    routine: [barrier_all, sync_all]
    symptom: [wrong, stale, unwritten, misplaced]
    race: true

  - reason: With NVSHMEM's memory, rendezvous gives the handle of a freed block at the same address.
    option: {memory: nvshmem}
    tester: array_views
    symptom: crash

  - reason: NVSHMEM's host collectives of no elements exit the process.
    option: {memory: nvshmem}
    routine: [broadcast, alltoall]
    symptom: crash
    when: {count: 0}
