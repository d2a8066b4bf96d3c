# Known failures of nvshmem4py, as seen on one GPU with MPS, over NVSHMEM 3.9.1.
schema: 1
library: nvshmem4py
versions: "0.4"
expect:
  - reason: A view that begins where its array does is taken for the whole array.
    tester: array_views
    memory: allocated
    view: [first_rows, columns, every_second]
    symptom: stray

  - reason: team_split_2d passes its arguments in the wrong order, and gives the world as the row.
    routine: team_split_2d
    symptom: crash
    witness: team_split_2d/host/pes=2,xrange=1

  - reason: Its atomics call stubs of NVSHMEM's, which change nothing.
    routine: atomic_fetch_xor
    symptom: [wrong, unwritten]
    witness: atomic/host/pes=2,dtype=uint64,op=fetch_xor

  # The rest are NVSHMEM's own, and are in its list too.
  - reason: NVSHMEM's own large reduction in place sends its source again after reducing into it.
    routine: "*_reduce"
    symptom: [wrong, misplaced]
    when: {in_place: yes, members: ">=3", bytes: ">4K"}
    arguable: true

  - reason: A small fcollect takes 16-bit elements in pairs, and faults if a buffer starts mid-pair.
    routine: fcollect
    symptom: crash
    when: {dtype: [short, ushort, int16, uint16, half, bfloat16], align: 2, bytes: 8..2K}
