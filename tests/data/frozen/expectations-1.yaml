schema: 1
library: shmemtest*
versions: ">=1.0"
expect:
  - reason: Large puts lose their end.
    backend: sim
    tester: put
    level: [host, wg]
    routine: shmem_*
    count: ">=1M"
    set: {dtype: mem}
    status: fail
    witness: put/host/pes=2,count=1048579
  - reason: A get sometimes overtakes a put.
    case: get/host/*
    race: true
